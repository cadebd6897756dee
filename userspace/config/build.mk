# SPDX-License-Identifier: MIT
# The configuration folder's code, which npampctl and npampd share.

CONFIG_LIB := $(B)/obj/userspace/config/config.a
CONFIG_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/config/*.c))

$(CONFIG_OBJS): ALL_CFLAGS += -Iuserspace $(NL_CFLAGS) $(OPENSSL_CFLAGS)
$(CONFIG_OBJS): $(OPENSSL)

$(CONFIG_LIB): $(CONFIG_OBJS)
	rm -f $@
	$(AR) rcs $@ $^
