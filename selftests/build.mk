# SPDX-License-Identifier: MIT
# Each selftests/DIR/NAME_test.c becomes build/selftests/DIR/NAME_test.  A
# folder's own build.mk adds prerequisites, TEST_CFLAGS and TEST_LIBS.

.PHONY: test test-debug soak

TEST_PROGRAMS := $(patsubst %.c,$(B)/%,$(wildcard selftests/*/*_test.c))
LIB_TESTS := $(filter $(B)/selftests/lib/%,$(TEST_PROGRAMS))
HARNESS := $(B)/selftests/harness

# A program that uses selftests/kernel/lib links these two.
TEST_HELPERS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard selftests/kernel/lib/*.c))
GENL_LIBS = $(shell $(PKG_CONFIG) --libs libnl-genl-3.0)

# Where PICKED is set, the programs that it does not name are not built.
picked = $(if $(filter undefined,$(origin PICKED)),$1,$(filter $(PICKED:%=$(B)/%),$1))

test-programs: $(call picked,$(TEST_PROGRAMS))

$(HARNESS)/kselftest_harness.h:
	@mkdir -p $(@D)
	tools=$$(scripts/kernel tools) && \
	cp "$$tools"/tools/testing/selftests/kselftest*.h $(@D)

# The harness's macros define functions without prototypes, compare values of
# any two types, and call setjmp().  Rows of a table leave out their zeros.
TEST_WARNINGS := -Wno-missing-prototypes -Wno-sign-compare -Wno-clobbered \
		 -Wno-missing-field-initializers

$(B)/obj/selftests/%.o: selftests/%.c | $(HARNESS)/kselftest_harness.h
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -isystem $(HARNESS) $(TEST_WARNINGS) $(TEST_CFLAGS) \
		-c -o $@ $<

# Optimising what the harness's macros expand to takes longer than running it.
$(B)/obj/selftests/%_test.o: TEST_CFLAGS += -O0

$(TEST_PROGRAMS): $(B)/%: $(B)/obj/%.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) $(TEST_LIBS)

$(B)/obj/selftests/lib/%.o: TEST_CFLAGS += -Iuserspace/libnpamp
$(LIB_TESTS): private TEST_LIBS += -L$(B)/lib -lnpamp
$(LIB_TESTS): | $(B)/lib/libnpamp.so

include $(sort $(wildcard selftests/*/build.mk))

# TESTS picks programs (kernel/stream) or folders (kernel).  GUESTS share them.
TEST_SECONDS ?= 3600
test:
	@selftests/guests $(KERNEL) $(TEST_SECONDS) '$(GUESTS)' $(TESTS)

# Only one guest sees all the lines that ran.
test-debug:
	@$(MAKE) --no-print-directory test KERNEL=debug TEST_SECONDS=21600 GUESTS=$(or $(GUESTS),1)

soak:
	@NPAMP_SOAK=$${NPAMP_SOAK:-1800} $(MAKE) --no-print-directory test-debug TESTS=kernel/soak
