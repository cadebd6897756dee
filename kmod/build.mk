# SPDX-License-Identifier: MIT
# The module, for a guest's kernel (KERNEL) or for the kernel build tree KDIR.

KMOD_DIR := $(B)/kmod-$(if $(KDIR),kdir,$(KERNEL))
KMOD_SOURCES := kmod/Kbuild kmod/features.sh $(wildcard kmod/*.[ch] kmod/*/*.[ch])

products: $(KMOD_DIR)/npamp.ko

# A kernel may come with a system of its own, which has its compiler.
IN_KERNEL_ROOT = $(if $(KDIR),,scripts/kernel $(KERNEL) --)

# Kbuild writes beside the sources, so each kernel gets a folder of links.
$(KMOD_DIR)/npamp.ko: $(KMOD_SOURCES) $(wildcard uapi/linux/*.h)
	@mkdir -p $(@D)
	@find $(@D) -type l -delete
	@cp -rs "$(CURDIR)"/kmod/* "$(CURDIR)/uapi" $(@D)
	kdir=$(or $(KDIR),$$(scripts/kernel $(KERNEL))/build) && \
	$(IN_KERNEL_ROOT) $(MAKE) -C "$$kdir" M="$(CURDIR)/$(@D)" \
		CONFIG_DEBUG_INFO_BTF_MODULES= GCOV_PROFILE=y \
		$(if $(CROSS),ARCH=$(KERNEL) CROSS_COMPILE=$(CROSS)) \
		KCFLAGS=$(if $(WERROR),-Werror) modules
	@touch $@
