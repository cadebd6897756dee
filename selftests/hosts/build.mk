# SPDX-License-Identifier: MIT
# Tests between hosts link the daemon's handshake and the module's test helpers.

HOSTS_TESTS := $(filter $(B)/selftests/hosts/%,$(TEST_PROGRAMS))
HOSTS_LIB := $(B)/obj/selftests/hosts/helpers.a
HOSTS_HELPERS := $(patsubst %.c,$(B)/obj/%.o,\
		 $(wildcard selftests/hosts/lib/*.c selftests/kernel/lib/*.c))

$(B)/obj/selftests/hosts/%.o: \
	TEST_CFLAGS += -Iselftests $(HANDSHAKE_CFLAGS) $(NL_CFLAGS)
$(patsubst %.c,$(B)/obj/%.o,$(wildcard selftests/hosts/*.c selftests/hosts/lib/*.c)): \
	$(OPENSSL)

$(HOSTS_LIB): $(HOSTS_HELPERS)
	rm -f $@
	$(AR) rcs $@ $^

$(HOSTS_TESTS): $(HOSTS_LIB) $(HANDSHAKE_LIB) $(CONFIG_LIB) $(COMMON_LIB)
$(HOSTS_TESTS): private TEST_LIBS += $(HANDSHAKE_LIBS) $(NL_LIBS)

# The vectors fix the two values that the handshake draws at random.
$(B)/selftests/hosts/vectors_test: private TEST_LIBS += -lyajl \
	-Wl,--wrap=kem_generate,--wrap=kem_encapsulate
