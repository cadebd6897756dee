# SPDX-License-Identifier: MIT
# The agent that runs in a guest while its packages are upgraded.

test-install: $(B)/selftests/install/prober
$(B)/selftests/install/prober: $(patsubst %,$(B)/obj/selftests/%.o,\
			       install/prober kernel/lib/record kernel/lib/util)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $^
