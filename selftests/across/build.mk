# SPDX-License-Identifier: MIT
# Tests across interfaces use bare sockets and libnpamp together.

ACROSS_TESTS := $(filter $(B)/selftests/across/%,$(TEST_PROGRAMS))
PUPPET := $(B)/selftests/across/puppet

$(B)/obj/selftests/across/%.o: TEST_CFLAGS += -Iselftests -Iuserspace/libnpamp $(NL_CFLAGS)
$(ACROSS_TESTS): $(TEST_HELPERS)
$(ACROSS_TESTS): private TEST_LIBS += -L$(B)/lib -lnpamp $(GENL_LIBS)
$(ACROSS_TESTS) $(PUPPET): | $(B)/lib/libnpamp.so

test-programs asan-programs: $(PUPPET)
$(PUPPET): $(B)/obj/selftests/across/puppet.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $< -L$(B)/lib -lnpamp
