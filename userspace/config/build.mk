# SPDX-License-Identifier: MIT
# The configuration folder's code, which npampctl and npampd share.

CONFIG_LIB := $(B)/obj/userspace/config/config.a
CONFIG_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/config/*.c))

# Files of flags, so that OpenSSL is looked for only when something needs it.
OPENSSL := $(B)/openssl.cflags $(B)/openssl.libs
OPENSSL_CFLAGS := @$(B)/openssl.cflags
OPENSSL_LIBS := @$(B)/openssl.libs

# Deleting the cached OpenSSL makes a newer one, and links it.
OPENSSL_ARCHIVES := $(patsubst -L%,%/libcrypto.a,\
		    $(sort $(filter -L%,$(file <$(B)/openssl.libs))))
$(OPENSSL_ARCHIVES):

$(OPENSSL): $(B)/openssl.%: $(OPENSSL_ARCHIVES)
	@mkdir -p $(@D)
	scripts/openssl --$* >$@

$(CONFIG_OBJS): ALL_CFLAGS += -Iuserspace $(NL_CFLAGS) $(OPENSSL_CFLAGS)
$(CONFIG_OBJS): $(OPENSSL)

$(CONFIG_LIB): $(CONFIG_OBJS)
	rm -f $@
	$(AR) rcs $@ $^
