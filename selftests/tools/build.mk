# SPDX-License-Identifier: MIT
# The programs that the tests of "npampctl run" put in a sandbox.

TOOLS_HELPERS := $(B)/selftests/tools/agent $(B)/selftests/tools/escape

test-programs asan-programs: $(TOOLS_HELPERS)
$(B)/selftests/tools/agent: $(B)/obj/selftests/kernel/lib/record.o \
			    $(B)/obj/selftests/kernel/lib/util.o
$(TOOLS_HELPERS): $(B)/%: $(B)/obj/%.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $^

# It is no part of "make test", since it builds the library anew from a clone.
.PHONY: test-pip
test-pip:
	@selftests/tools/pip $(KERNEL)
