# SPDX-License-Identifier: MIT
# Installing and packaging.  The module is installed as source, for DKMS.

.PHONY: programs installed-programs install uninstall deb test-install

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
# Where this machine's Python looks below PREFIX.  Empty leaves the binding out.
PYTHONDIR ?= $(shell command -v python3 >/dev/null && \
	python3 -c 'import site, sys; lib = sys.argv[1] + "/lib/"; \
	print(next((p for p in site.getsitepackages() if p.startswith(lib)), \
		   lib + "python%d.%d/site-packages" % sys.version_info[:2]))' '$(PREFIX)')
# The programs, and DKMS, look here whatever PREFIX is.
CONFDIR := /etc/npamp
DKMSDIR := /usr/src/npamp-$(VERSION)

PROGRAMS := $(patsubst userspace/%/,$(B)/bin/%,$(wildcard userspace/npamp*/))
MAN_PAGES := $(wildcard Documentation/man/*.[1-8])

# Unlike "all", this needs no guest kernel.
programs:
	@scripts/deps build
	@$(MAKE) --no-print-directory installed-programs

installed-programs: $(PROGRAMS) $(LIBNPAMP) $(B)/lib/pkgconfig/npamp.pc \
		    $(if $(PYTHONDIR),$(PYTHON_EXTENSION))

# $(call put,FOLDER,FILES)
put = install -D -m 644 -t "$(DESTDIR)$1" $2
# $(call put_as,PATH,FILE[,SED SCRIPT])
put_as = sed '$3' $2 | install -D -m 644 /dev/stdin "$(DESTDIR)$1"

define newline


endef

install: installed-programs
	install -D -t "$(DESTDIR)$(BINDIR)" $(PROGRAMS)
	$(call put,$(LIBDIR),$(LIBNPAMP).1)
	ln -sf libnpamp.so.1 "$(DESTDIR)$(LIBDIR)/libnpamp.so"
	$(call put_as,$(LIBDIR)/pkgconfig/npamp.pc,$(B)/lib/pkgconfig/npamp.pc,\
		s|^prefix=.*|prefix=$(PREFIX)|; s|^libdir=.*|libdir=$(LIBDIR)|)
	$(call put,$(PREFIX)/include,userspace/libnpamp/npamp.h)
	$(call put,$(PREFIX)/include/linux,uapi/linux/*.h)
	$(if $(PYTHONDIR),$(call put,$(PYTHONDIR)/npamp,userspace/python/npamp/*.py \
		userspace/python/npamp/*.pyi userspace/python/npamp/py.typed $(PYTHON_EXTENSION)))
	$(foreach page,$(MAN_PAGES),\
		$(call put,$(DATADIR)/man/man$(subst .,,$(suffix $(page))),$(page))$(newline))
	$(call put,$(DATADIR)/doc/npamp,$(wildcard *.md Documentation/*.md) etc/npamp.conf)
	$(call put_as,$(DATADIR)/bash-completion/completions/npampctl,etc/completion.bash)
	$(foreach unit,$(wildcard etc/systemd/*),\
		$(call put_as,$(PREFIX)/lib/systemd/system/$(notdir $(unit)),$(unit),\
			s|/usr/bin/npamp|$(BINDIR)/npamp|)$(newline))
	$(call put_as,$(PREFIX)/lib/sysusers.d/npamp.conf,etc/sysusers.conf)
	$(call put_as,$(PREFIX)/lib/tmpfiles.d/npamp.conf,etc/tmpfiles.conf)
	[ -e "$(DESTDIR)$(CONFDIR)/npamp.conf" ] || $(call put,$(CONFDIR),etc/npamp.conf)
	rm -rf "$(DESTDIR)$(DKMSDIR)"
	$(foreach file,$(KMOD_SOURCES),\
		$(call put_as,$(DKMSDIR)/$(file:kmod/%=%),$(file))$(newline))
	$(call put,$(DKMSDIR)/uapi/linux,uapi/linux/*.h)
	$(call put_as,$(DKMSDIR)/dkms.conf,etc/dkms.conf,s/@VERSION@/$(VERSION)/)

# A trial installation names the files.  The configuration and the keys stay.
uninstall:
	trial=$$(mktemp -d) && trap 'rm -r "$$trial"' EXIT && \
	$(MAKE) -s install DESTDIR="$$trial" && rm -r "$$trial$(CONFDIR)" && \
	find "$$trial" ! -type d -printf '%P\0' | (cd "$(DESTDIR)/" && xargs -0 rm -f)
	rm -rf "$(DESTDIR)$(DKMSDIR)" "$(DESTDIR)$(DATADIR)/doc/npamp" \
		$(if $(PYTHONDIR),"$(DESTDIR)$(PYTHONDIR)/npamp")

deb:
	@scripts/deb

# WAYS picks from "packages", "source" and "upgrade".
test-install: programs
	@selftests/install/files
	@selftests/install/run $(WAYS)
