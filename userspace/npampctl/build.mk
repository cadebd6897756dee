# SPDX-License-Identifier: MIT

NPAMPCTL_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(sort $(wildcard userspace/npampctl/*.c)))
# The module's own code checks a configuration file.
POLICY_OBJS := $(patsubst %,$(B)/obj/kmod/policy/npamp_%.o,address agreement attr check config \
	       index match reservation rule)
NPAMPCTL_LIBS = $(LIBNPAMP_LIBS) $(NL_LIBS) $(YYJSON_LIBS) $(OPENSSL_LIBS) \
		-levent_core -lseccomp

# A static OpenSSL has 24,000 relocations, which each start applies.  Packed, they take half as
# long, where both the linker and the C library know the form.
PACK_RELOCATIONS = $(shell $(CC) -Wl,--help 2>/dev/null | grep -q pack-relative-relocs && \
		   grep -qs GLIBC_ABI_DT_RELR "$$($(CC) -print-file-name=libc.so.6)" && \
		   echo -Wl,-z,pack-relative-relocs)

products: $(B)/bin/npampctl

$(NPAMPCTL_OBJS): ALL_CFLAGS += -Iuserspace $(LIBNPAMP_CFLAGS) $(NL_CFLAGS) $(OPENSSL_CFLAGS) \
				$(YYJSON_CFLAGS)
# The last two are the dialect that the kernel is written in.
$(POLICY_OBJS): ALL_CFLAGS += $(NL_CFLAGS) -Wno-pointer-sign -fno-strict-aliasing
$(NPAMPCTL_OBJS): $(OPENSSL) $(YYJSON)

$(B)/bin/npampctl: $(NPAMPCTL_OBJS) $(POLICY_OBJS) \
		   $(patsubst %,$(B)/obj/kmod/proto/npamp_%.o,mapping path text) $(CONFIG_LIB) \
		   $(COMMON_LIB) $(LIBNPAMP)
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) $(PACK_RELOCATIONS) -o $@ $(filter %.o %.a,$^) $(NPAMPCTL_LIBS)
