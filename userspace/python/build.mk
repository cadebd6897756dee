# SPDX-License-Identifier: MIT
# The Python package's C extension.  It keeps to the stable ABI, so the headers of
# any Python from 3.11 serve for all.

PYTHON_EXTENSION := $(B)/lib/_native.abi3.so
PYTHON_OBJS := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/python/native/*.c))
PYTHON_CFLAGS ?= $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags python3))

products: userspace/python/npamp/_native.abi3.so

$(PYTHON_OBJS): ALL_CFLAGS += $(LIBNPAMP_CFLAGS) $(PYTHON_CFLAGS) -fPIC -fno-plt -fvisibility=hidden

$(PYTHON_EXTENSION): $(PYTHON_OBJS) $(LIBNPAMP)
	$(CC) $(LDFLAGS) -shared -o $@ $(PYTHON_OBJS) -L$(B)/lib -lnpamp

# With this link the package can be imported from the checkout.
userspace/python/npamp/_native.abi3.so: | $(PYTHON_EXTENSION)
	ln -sf ../../../build/lib/$(@F) $@

# For a wheel, the extension has the library inside it, and shows only its entry point.
# setup.py puts the shared libraries that it needs beside it.
$(B)/wheel/_native.abi3.so: $(PYTHON_OBJS) $(LIBNPAMP_OBJS) userspace/python/native/wheel.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LIBNPAMP_OPTIMIZE) $(LDFLAGS) -shared -o $@ -Wl,-rpath,'$$ORIGIN' \
		-Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^) -lcbor $(YYJSON_LIBS)
