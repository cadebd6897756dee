# SPDX-License-Identifier: MIT

NPAMPCTL_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(sort $(wildcard userspace/npampctl/*.c)))
NPAMPCTL_LIBS = $(LIBNPAMP_LIBS) $(NL_LIBS) -lyajl

products: $(B)/bin/npampctl

$(NPAMPCTL_OBJS): ALL_CFLAGS += -Iuserspace $(LIBNPAMP_CFLAGS) $(NL_CFLAGS)

$(B)/bin/npampctl: $(NPAMPCTL_OBJS) $(COMMON_LIB) $(LIBNPAMP)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(NPAMPCTL_LIBS)
