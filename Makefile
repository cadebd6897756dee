# SPDX-License-Identifier: MIT
# Everything is built under build/.  Each part's rules are in its build.mk.

VERSION := 0.2.0
KERNEL ?= 6.12
B := build
export PKG_CONFIG ?= pkg-config
# The compiler of a test's 32-bit program.
CC32 = $(CC) -m32

# Everything for this guest is cross-compiled, with the compilers that come with its kernel.
ifeq ($(KERNEL),arm64)
B := build/arm64
CROSS := aarch64-linux-gnu-
CC := scripts/kernel arm64 -- $(CROSS)gcc
AR := scripts/kernel arm64 -- $(CROSS)ar
PKG_CONFIG := scripts/kernel arm64 -- $(CROSS)pkg-config
CC32 := scripts/kernel arm64 -- arm-linux-gnueabihf-gcc -static
endif

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wmissing-prototypes \
	    -Wstrict-prototypes -Wformat=2 -Wvla
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DNPAMP_VERSION='"$(VERSION)"' -Iuapi -Ikmod \
	     $(WARNINGS) $(if $(WERROR),-Werror) -MMD -MP $(CPPFLAGS) $(CFLAGS)

.DELETE_ON_ERROR:
.PHONY: all guest products test-programs clean lint

# The second make starts after the packages are there, so pkg-config sees them.
all:
	@scripts/deps build
	@$(MAKE) --no-print-directory products

# What scripts/vm needs.  The parts add prerequisites to both.
guest: products test-programs

$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -c -o $@ $<

include scripts/libraries.mk
include kmod/build.mk $(sort $(wildcard userspace/*/build.mk)) selftests/build.mk
include scripts/install.mk
-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)

lint:
	@scripts/lint

clean:
	rm -rf $(B)
