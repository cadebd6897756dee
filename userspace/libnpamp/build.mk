# SPDX-License-Identifier: MIT
# A user of the library compiles with LIBNPAMP_CFLAGS, depends on LIBNPAMP and
# links with LIBNPAMP_LIBS.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

LIBNPAMP := $(B)/lib/libnpamp.so
LIBNPAMP_CFLAGS := -Iuserspace/libnpamp
LIBNPAMP_LIBS = -L$(B)/lib -lnpamp $(RPATH)
# Lets build/bin run in place.  A package build sets it empty.
RPATH ?= -Wl,-rpath,'$$ORIGIN/../lib'

LIBNPAMP_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/libnpamp/*.c)) \
		 $(B)/obj/userspace/libnpamp/npamp_mapping.o
LIBNPAMP_OPTIMIZE := -fPIC -fno-semantic-interposition -fno-plt -flto -flto-partition=one

products: $(LIBNPAMP) $(B)/lib/pkgconfig/npamp.pc

$(LIBNPAMP_OBJS): ALL_CFLAGS += $(LIBNPAMP_OPTIMIZE) $(YYJSON_CFLAGS)
$(LIBNPAMP_OBJS): $(YYJSON)

# The module's table of mappings, compiled again for a shared library.
$(B)/obj/userspace/libnpamp/npamp_mapping.o: kmod/proto/npamp_mapping.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -Ikmod -c -o $@ $<

$(LIBNPAMP).1: $(LIBNPAMP_OBJS) userspace/libnpamp/libnpamp.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBNPAMP_OPTIMIZE) $(LDFLAGS) -shared -o $@ \
		-Wl,-soname,$(@F),-z,defs,--no-undefined-version \
		-Wl,--version-script=$(filter %.map,$^) \
		$(LIBNPAMP_OBJS) -lcbor $(YYJSON_LIBS)

$(LIBNPAMP): $(LIBNPAMP).1
	ln -sf $(<F) $@

$(B)/lib/pkgconfig/npamp.pc: userspace/libnpamp/npamp.pc.in Makefile
	@mkdir -p $(@D)
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' $< >$@
