# SPDX-License-Identifier: MIT
# Each selftests/bench/NAME_bench.c is a program on the frame of bench.h.

.PHONY: bench

BENCH_PROGRAMS := $(patsubst %.c,$(B)/%,$(wildcard selftests/bench/*_bench.c))

test-programs: $(BENCH_PROGRAMS)

$(BENCH_PROGRAMS): $(B)/%: $(B)/obj/%.o $(B)/obj/selftests/bench/bench.o \
			   $(TEST_HELPERS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $(filter %.o %.a,$^) $(GENL_LIBS) $(TEST_LIBS)

# CASES picks cases by name or pattern.  WALL=1 times two CPUs by the clock.
BENCH_TABLE = $(B)/bench$(if $(WALL),-wall).tsv
bench:
	@mkdir -p $(B)
	@scripts/vm --kernel $(KERNEL) $(if $(WALL),,--icount) --timeout 3600 -- \
		selftests/bench/run $(foreach case,$(CASES),'$(case)') >$(BENCH_TABLE).new
	@mv $(BENCH_TABLE).new $(BENCH_TABLE)
	@expand -t 28,40,52 $(BENCH_TABLE)
