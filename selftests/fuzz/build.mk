# SPDX-License-Identifier: MIT
# Builds with sanitizers.  Each is a second make of the same rules, with other
# flags and a folder of its own.

.PHONY: fuzz fuzz-programs test-asan asan-programs

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Each selftests/fuzz/NAME_fuzz.c is a target.  FUZZERS picks some by NAME.
FUZZERS ?= $(patsubst selftests/fuzz/%_fuzz.c,%,$(wildcard selftests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 3
FUZZ_PROGRAMS := $(FUZZERS:%=$(B)/selftests/fuzz/%_fuzz)
# libFuzzer has the main(), so a program's own is renamed.
FUZZ_CPPFLAGS := -Dmain=program_main -Wno-missing-prototypes -Wno-unknown-warning-option

fuzz:
	@scripts/deps build fuzz
	@$(MAKE) --no-print-directory B=$(B)/fuzz CC=clang LIBNPAMP_OPTIMIZE= \
		CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link' \
		CPPFLAGS='$(FUZZ_CPPFLAGS)' fuzz-programs
	@selftests/fuzz/run $(B)/fuzz $(FUZZ_SECONDS) $(FUZZERS)

fuzz-programs: $(FUZZ_PROGRAMS)

# A target takes what it uses from this archive.  It can also be given
# prerequisites and TEST_LIBS of its own.
FUZZ_LIB := $(B)/obj/selftests/fuzz/parsers.a
$(FUZZ_LIB): $(LIBNPAMP_OBJS) $(COMMON_OBJS) $(CONFIG_OBJS) $(HANDSHAKE_OBJS) \
	     $(patsubst %.c,$(B)/obj/%.o,$(wildcard kmod/proto/*.c) kmod/npamp_safety.c \
	     kmod/npamp_stream.c)
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcsT $@ $^

$(B)/obj/selftests/fuzz/%.o: \
	TEST_CFLAGS += $(HANDSHAKE_CFLAGS) $(LIBNPAMP_CFLAGS) $(NL_CFLAGS) $(YYJSON_CFLAGS)
$(FUZZERS:%=$(B)/obj/selftests/fuzz/%_fuzz.o): $(OPENSSL) $(YYJSON)

$(FUZZ_PROGRAMS): $(B)/%: $(B)/obj/%.o $(FUZZ_LIB)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) \
		$(TEST_LIBS) -lcbor $(YYJSON_LIBS) $(NL_LIBS) $(HANDSHAKE_LIBS)

$(B)/selftests/fuzz/peers_fuzz: private TEST_LIBS += -Wl,--wrap=fopen
$(B)/selftests/fuzz/config_fuzz: private TEST_LIBS += \
	-Wl,--wrap=exit,--wrap=getpwnam,--wrap=getaddrinfo $(YYJSON_LIBS)
$(B)/selftests/fuzz/config_fuzz: $(patsubst %,$(B)/obj/userspace/npampctl/%.o,\
				 agreement expose json kernel main mistakes offline output quoting \
				 rate reserve rule users) $(POLICY_OBJS)

# The tests of userspace, in the guest.  The module is the usual one.
USERSPACE_TESTS := $(filter-out kernel,$(sort \
		   $(patsubst selftests/%/,%,$(dir $(wildcard selftests/*/*_test.*)))))
ASAN_PROGRAMS := $(filter-out $(B)/selftests/kernel/% $(B)/selftests/bench/%,$(TEST_PROGRAMS))

test-asan:
	@scripts/deps build vm test
	@$(MAKE) --no-print-directory B=$(B)/asan KMOD_DIR=$(KMOD_DIR) \
		LIBNPAMP_OPTIMIZE=-fPIC CFLAGS='-O1 -g $(SANITIZE)' LDFLAGS='$(SANITIZE)' \
		asan-programs
	@scripts/vm --kernel $(KERNEL) --timeout 7200 -- \
		selftests/fuzz/sanitized $(B)/asan $(or $(TESTS),$(USERSPACE_TESTS))

asan-programs: products $(ASAN_PROGRAMS) $(B)/selftests/kernel/no_objects
