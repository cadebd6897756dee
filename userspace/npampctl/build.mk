# SPDX-License-Identifier: MIT

NPAMPCTL_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(sort $(wildcard userspace/npampctl/*.c)))
NPAMPCTL_LIBS = $(LIBNPAMP_LIBS) $(NL_LIBS) $(YYJSON_LIBS) $(OPENSSL_LIBS) \
		-levent_core -lseccomp -lsmartcols

products: $(B)/bin/npampctl

$(NPAMPCTL_OBJS): ALL_CFLAGS += -Iuserspace $(LIBNPAMP_CFLAGS) $(NL_CFLAGS) $(OPENSSL_CFLAGS) \
				$(YYJSON_CFLAGS)
$(NPAMPCTL_OBJS): $(OPENSSL) $(YYJSON)

$(B)/bin/npampctl: $(NPAMPCTL_OBJS) $(B)/obj/kmod/proto/npamp_mapping.o $(CONFIG_LIB) \
		   $(COMMON_LIB) $(LIBNPAMP)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) $(NPAMPCTL_LIBS)
