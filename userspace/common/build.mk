# SPDX-License-Identifier: MIT
# Code that the programs share.  It is an archive, so each takes what it uses.

COMMON_LIB := $(B)/obj/userspace/common/common.a
COMMON_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/common/*.c))
NL_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libnl-genl-3.0))
NL_LIBS = $(shell $(PKG_CONFIG) --libs libnl-genl-3.0)

$(COMMON_OBJS): ALL_CFLAGS += $(NL_CFLAGS) $(LIBNPAMP_CFLAGS)

$(COMMON_LIB): $(COMMON_OBJS)
	rm -f $@
	$(AR) rcs $@ $^
