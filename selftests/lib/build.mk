# SPDX-License-Identifier: MIT
# The library's tests make their agreements with the module tests' helpers.

$(LIB_TESTS): $(B)/obj/selftests/lib/pair.o \
	      $(B)/obj/selftests/kernel/lib/control.o $(B)/obj/selftests/kernel/lib/util.o
$(LIB_TESTS): private TEST_LIBS += $(NL_LIBS) -lyajl
$(B)/obj/selftests/lib/%.o: TEST_CFLAGS += $(NL_CFLAGS)
