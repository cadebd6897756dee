# SPDX-License-Identifier: MIT
# The module's tests use raw sockets and libnl, and nothing of libnpamp.

KERNEL_TESTS := $(filter $(B)/selftests/kernel/%,$(TEST_PROGRAMS))
KERNEL_HELPERS := $(patsubst %.c,$(B)/obj/%.o,\
		  $(filter-out %_test.c,$(wildcard selftests/kernel/lib/*.c)))
GENL_LIBS = $(shell pkg-config --libs libnl-genl-3.0)

$(B)/obj/selftests/kernel/%.o: \
	TEST_CFLAGS += $(shell pkg-config --cflags libnl-genl-3.0)

$(KERNEL_TESTS): $(KERNEL_HELPERS)
$(KERNEL_TESTS): private TEST_LIBS += $(GENL_LIBS)

test-programs: $(B)/selftests/kernel/no_objects
$(B)/selftests/kernel/no_objects: $(B)/obj/selftests/kernel/no_objects.o \
				  $(KERNEL_HELPERS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $^ $(GENL_LIBS)
