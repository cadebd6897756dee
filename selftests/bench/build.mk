# SPDX-License-Identifier: MIT
# Each selftests/bench/NAME_bench.c is a program on the frame of bench.h.

.PHONY: bench

BENCH_PROGRAMS := $(patsubst %.c,$(B)/%,$(wildcard selftests/bench/*_bench.c))

test-programs: $(call picked,$(BENCH_PROGRAMS))

$(BENCH_PROGRAMS): $(B)/%: $(B)/obj/%.o $(B)/obj/selftests/bench/bench.o \
			   $(TEST_HELPERS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) $(GENL_LIBS) $(TEST_LIBS)

$(B)/obj/selftests/bench/policy_bench.o: TEST_CFLAGS += $(NL_CFLAGS)

TRAFFIC_BENCHES := $(patsubst %,$(B)/selftests/bench/%_bench,broker hosts lib local)
$(TRAFFIC_BENCHES): $(B)/obj/selftests/bench/traffic.o
$(TRAFFIC_BENCHES): private TEST_LIBS += -luring
$(B)/selftests/bench/broker_bench: private TEST_LIBS += -lsystemd
$(B)/selftests/bench/hosts_bench: $(B)/obj/selftests/bench/openssl.o $(HANDSHAKE_LIB)
$(B)/selftests/bench/hosts_bench: private TEST_LIBS += $(HANDSHAKE_LIBS)
$(B)/obj/selftests/bench/openssl.o: $(OPENSSL)
$(B)/obj/selftests/bench/openssl.o: private TEST_CFLAGS += $(HANDSHAKE_CFLAGS)

# CASES picks cases by name or pattern.  A guest counts instructions, or with
# WALL=1 times two CPUs by the clock.  A machine that has the module is timed.
BENCH_TABLE = $(B)/bench$(if $(WALL),-wall).tsv
BENCH_HERE := $(wildcard /sys/module/npamp)
BENCH_GUEST = scripts/vm --kernel $(KERNEL) $(if $(WALL),--both-cpus,--icount) --timeout 3600 --
bench: $(if $(BENCH_HERE),$(addprefix $(B)/bin/,npampctl npampd) test-programs)
	@mkdir -p $(B)
	@selftests/bench/fetch-broker
	@selftests/bench/fetch-mcp-proxies
	@$(if $(BENCH_HERE),,$(BENCH_GUEST)) \
		selftests/bench/run $(foreach case,$(CASES),'$(case)') >$(BENCH_TABLE).new
	@mv $(BENCH_TABLE).new $(BENCH_TABLE)
	@expand -t 28,40,52 $(BENCH_TABLE)
