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

$(B)/selftests/hosts/discovery_test: $(patsubst %,$(B)/obj/kmod/proto/npamp_%.o,\
				     cbor disc mapping text)

# The vectors fix the values that the handshake draws at random.
OWN_VECTORS := $(B)/selftests/hosts/own_vectors.json
$(B)/selftests/hosts/vectors_test: $(OWN_VECTORS)
$(B)/selftests/hosts/vectors_test: private TEST_LIBS += $(YYJSON_LIBS) \
	-Wl,--wrap=kem_generate,--wrap=kem_encapsulate,--wrap=kem_decapsulate
$(B)/obj/selftests/hosts/vectors_test.o: $(YYJSON)
$(B)/obj/selftests/hosts/vectors_test.o: \
	private TEST_CFLAGS += $(YYJSON_CFLAGS) -DOWN_VECTORS='"$(OWN_VECTORS)"'

$(OWN_VECTORS): selftests/hosts/own_vectors.py
	@mkdir -p $(@D)
	$< >$@
