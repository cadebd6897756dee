# SPDX-License-Identifier: MIT

GATEWAY_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(sort $(wildcard userspace/npamp-gateway/*.c)))

# Debian 12 packages llhttp as source.  Before version 9, it is strict on request.
ifeq ($(shell $(PKG_CONFIG) --exists libllhttp 2>/dev/null && echo found),found)
LLHTTP_LIBS := $(shell $(PKG_CONFIG) --libs libllhttp)
else
LLHTTP_CFLAGS := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJS := $(patsubst %,$(B)/obj/llhttp/%.o,api http llhttp)
endif

# Its small functions are inlined across files whenever the library's are.
GATEWAY_OPTIMIZE = $(filter -flto%,$(LIBNPAMP_OPTIMIZE))

products: $(B)/bin/npamp-gateway

$(B)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	$(CC) $(LLHTTP_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(GATEWAY_OBJS): ALL_CFLAGS += -Iuserspace $(LIBNPAMP_CFLAGS) $(LLHTTP_CFLAGS) $(YYJSON_CFLAGS) \
			       $(GATEWAY_OPTIMIZE)
$(GATEWAY_OBJS): $(YYJSON)

# https needs no ML-KEM, so this is the system's OpenSSL, with its updates.
$(B)/bin/npamp-gateway: $(GATEWAY_OBJS) $(LLHTTP_OBJS) $(COMMON_LIB) $(LIBNPAMP)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(GATEWAY_OPTIMIZE) $(LDFLAGS) -o $@ $(filter %.o %.a,$^) \
		$(LIBNPAMP_LIBS) $(LLHTTP_LIBS) -levent_core -lwslay -lssl -lcrypto $(YYJSON_LIBS)
