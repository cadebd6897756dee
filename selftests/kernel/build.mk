# SPDX-License-Identifier: MIT
# The module's tests use raw sockets and libnl, and nothing of libnpamp.

KERNEL_TESTS := $(filter $(B)/selftests/kernel/%,$(TEST_PROGRAMS))

$(B)/obj/selftests/kernel/%.o: \
	TEST_CFLAGS += $(shell $(PKG_CONFIG) --cflags libnl-genl-3.0)

$(KERNEL_TESTS): $(TEST_HELPERS)
$(KERNEL_TESTS): private TEST_LIBS += $(GENL_LIBS)

test-programs: $(B)/selftests/kernel/no_objects
$(B)/selftests/kernel/no_objects: $(B)/obj/selftests/kernel/no_objects.o \
				  $(TEST_HELPERS)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -pthread -o $@ $^ $(GENL_LIBS)

$(B)/selftests/kernel/io_test: private TEST_LIBS += -luring
$(B)/selftests/kernel/io_test: $(B)/selftests/kernel/caller32
$(B)/selftests/kernel/caller32: selftests/kernel/caller32.c uapi/linux/npamp.h \
		$(wildcard selftests/kernel/lib/record.* selftests/kernel/lib/util.*)
	@mkdir -p $(@D)
	$(CC32) $(filter-out -MMD -MP,$(ALL_CFLAGS)) $(TEST_WARNINGS) -pthread \
		-o $@ $(filter %.c,$^)
