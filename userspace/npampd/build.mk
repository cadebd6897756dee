# SPDX-License-Identifier: MIT
# The handshake is an archive of its own, which tests and fuzzers link too.

HANDSHAKE_LIB := $(B)/obj/userspace/npampd/handshake.a
HANDSHAKE_CFLAGS = -Iuserspace $(OPENSSL_CFLAGS)
HANDSHAKE_LIBS = $(OPENSSL_LIBS) -lsodium
HANDSHAKE_OBJS := $(patsubst %,$(B)/obj/userspace/npampd/%.o,\
		  crypto handshake keys session tls)
CODEC_OBJS := $(patsubst %,$(B)/obj/kmod/proto/npamp_%.o,frame generation wire)
NPAMPD_OBJS := $(patsubst %,$(B)/obj/userspace/npampd/%.o,\
	       connection kernel main rekem service settings)

products: $(B)/bin/npampd

$(HANDSHAKE_OBJS) $(NPAMPD_OBJS): ALL_CFLAGS += $(HANDSHAKE_CFLAGS) $(NL_CFLAGS)
$(HANDSHAKE_OBJS) $(NPAMPD_OBJS): $(OPENSSL)

$(HANDSHAKE_LIB): $(HANDSHAKE_OBJS) $(CODEC_OBJS)
	rm -f $@
	$(AR) rcs $@ $^

# Lazy binding would save registers, and so keys, on the stack.
$(B)/bin/npampd: $(NPAMPD_OBJS) $(HANDSHAKE_LIB) $(CONFIG_LIB) $(COMMON_LIB)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -Wl,-z,now,-z,relro -o $@ $^ $(NL_LIBS) $(HANDSHAKE_LIBS) -levent_core
