# SPDX-License-Identifier: MIT
# The library's tests make their agreements with the module tests' helpers.

$(LIB_TESTS): $(B)/obj/selftests/lib/pair.o $(B)/obj/selftests/lib/lamp.o \
	      $(B)/obj/selftests/kernel/lib/control.o $(B)/obj/selftests/kernel/lib/util.o
$(LIB_TESTS): private TEST_LIBS += $(NL_LIBS)
$(B)/obj/selftests/lib/%.o: TEST_CFLAGS += $(NL_CFLAGS)

# Programs in other folders that use the library.
LIB_USERS := selftests/bench/lib_bench selftests/hosts/mappings_test
$(LIB_USERS:%=$(B)/obj/%.o): TEST_CFLAGS += $(LIBNPAMP_CFLAGS)
$(LIB_USERS:%=$(B)/%): private TEST_LIBS += -L$(B)/lib -lnpamp
$(LIB_USERS:%=$(B)/%): | $(LIBNPAMP)

$(B)/obj/selftests/bench/lib_bench.o: TEST_CFLAGS += $(YYJSON_CFLAGS)
$(B)/obj/selftests/bench/lib_bench.o: $(YYJSON)
$(B)/selftests/bench/lib_bench: private TEST_LIBS += $(YYJSON_LIBS)
