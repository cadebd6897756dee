# SPDX-License-Identifier: MIT
# The examples, and the demonstration that uses two of them.

.PHONY: run

EXAMPLES := $(patsubst userspace/%.c,$(B)/%,$(wildcard userspace/examples/*.c))

products: $(EXAMPLES)

$(B)/obj/userspace/examples/thing.o: ALL_CFLAGS += -Iuserspace/libnpamp
$(B)/examples/thing: $(B)/lib/libnpamp.so
$(B)/examples/thing: private EXAMPLE_LIBS = $(LIBNPAMP_LIBS)

$(EXAMPLES): $(B)/%: $(B)/obj/userspace/%.o
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $(filter %.o,$^) $(EXAMPLE_LIBS)

# Through the environment, so that neither make nor the shell reads the name.
unexport MESSAGE
run: export NPAMP_MESSAGE := $(value MESSAGE)
run:
	@scripts/demo --kernel $(KERNEL) $${NPAMP_MESSAGE:+"$$NPAMP_MESSAGE"}

# SHARE is the one folder that the guest may write.
.PHONY: shell
SHARE ?= $(B)/share
shell:
	@scripts/shell --kernel $(KERNEL) '$(SHARE)'
