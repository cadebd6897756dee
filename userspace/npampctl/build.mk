# SPDX-License-Identifier: MIT

NPAMPCTL_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(sort $(wildcard userspace/npampctl/*.c)))
NPAMPCTL_LIBS = $(LIBNPAMP_LIBS) $(NL_LIBS) -lyajl $(OPENSSL_LIBS)

products: $(B)/bin/npampctl

$(NPAMPCTL_OBJS): ALL_CFLAGS += -Iuserspace $(LIBNPAMP_CFLAGS) $(NL_CFLAGS) $(OPENSSL_CFLAGS)
$(NPAMPCTL_OBJS): $(OPENSSL)

$(B)/bin/npampctl: $(NPAMPCTL_OBJS) $(CONFIG_LIB) $(COMMON_LIB) $(LIBNPAMP)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(NPAMPCTL_LIBS)
