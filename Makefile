# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# 'make help' lists the targets. Everything that is built goes under build/.

BUILD := build
CXXFLAGS ?= -O2 -g
override CXXFLAGS += -std=c++20 -Wall -Wextra
PREFIX ?= /usr
PACKAGED := CHANGELOG.md Kbuild LICENSE LICENSES Makefile debian docs drivers include providers tools

# KERNEL names a guest kernel from the cache, and makes warnings errors.
ifdef KERNEL
KERNEL_HOME := $(shell scripts/kernel '$(KERNEL)')
$(if $(KERNEL_HOME),,$(error cannot provide the $(KERNEL) kernel))
override KVER := $(file <$(KERNEL_HOME)/release)
override KDIR := $(KERNEL_HOME)/build
KBUILD_ARGS += W=1 KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= SLUICE_KUNIT=1
override CXXFLAGS += -Werror
else
KVER ?= $(shell uname -r)
KDIR ?= /lib/modules/$(KVER)/build
endif
ifneq ($(filter arm64%,$(KERNEL)),)
BUILD := build/arm64
SYSROOT := $(or $(shell scripts/arm64-root),$(error cannot provide the libraries for arm64))
override CXX := aarch64-linux-gnu-g++ --sysroot=$(SYSROOT)
endif
ifeq ($(KERNEL),uml)
export ARCH := um
endif
MODULE_DIR := $(abspath $(BUILD))/$(KVER)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

# Fragments append to USER_TARGETS, TEST_TARGETS, INSTALL_TARGETS,
# MODULE_PREREQS and KBUILD_ARGS.
include $(wildcard drivers/*/*/*.mk providers/*/*.mk tools/*/*.mk tests/*/*.mk)

.PHONY: all modules module-sources user test-programs install install-modules install-user \
	uninstall deb rpm test test-all lint demo shell cluster bench host-packages clean help

all: modules user ## Build the modules and the provider [KVER=release]

user: $(USER_TARGETS)

test-programs: user $(TEST_TARGETS)

# kbuild writes beside its sources, so each kernel gets a tree of links to them. It does not
# notice other options in a kernel of the same release, as when the debug kernel has changed.
module-sources:
	@test -f '$(KDIR)/Makefile' || { \
		echo "There are no headers for Linux $(KVER) in $(KDIR)."; \
		echo "Install linux-headers-$(KVER) or kernel-devel-$(KVER), name another KVER, or try 'make demo'."; \
		exit 1; } >&2
	@drivers/infiniband/hw/sluice/compat/check-kernel '$(KVER)' '$(KDIR)'
	@mkdir -p '$(MODULE_DIR)/tests'
	@flock '$(MODULE_DIR)' find '$(MODULE_DIR)' -xtype l -delete
	@grep -qsxF '$(KDIR)' '$(MODULE_DIR)/built-for' || { \
		flock '$(MODULE_DIR)' find '$(MODULE_DIR)' -name '*.o' -delete; \
		echo '$(KDIR)' >'$(MODULE_DIR)/built-for'; }
	@cp -rsf $(abspath $(wildcard Kbuild drivers include)) '$(MODULE_DIR)'
	@test ! -d tests/kunit || cp -rsf $(abspath tests/kunit) '$(MODULE_DIR)/tests'

modules: module-sources $(MODULE_PREREQS)
	flock '$(MODULE_DIR)' $(MAKE) -C '$(KDIR)' M='$(MODULE_DIR)' $(KBUILD_ARGS) modules

install: install-modules install-user ## Install them [KVER=release] [DESTDIR=folder]

install-user: $(INSTALL_TARGETS)

install-modules: modules
	sed 's/\.k\?o$$/.ko/' '$(MODULE_DIR)/modules.order' | \
		xargs -d '\n' install -D -m 644 -t '$(DESTDIR)/lib/modules/$(KVER)/updates'
	$(if $(DESTDIR),,depmod '$(KVER)')

# What to remove is learnt by installing into an empty folder.
uninstall: ## Undo 'make install' [KVER=release] [DESTDIR=folder]
	@rm -rf $(BUILD)/installed
	@$(MAKE) -s install DESTDIR='$(abspath $(BUILD))/installed'
	cd $(BUILD)/installed && find . ! -type d -printf '%P\0' | xargs -0 -I{} rm -f '$(DESTDIR)/{}'
	@rm -rf $(BUILD)/installed
	$(if $(DESTDIR),,depmod '$(KVER)')

# dpkg-buildpackage writes in and above its source folder, so it gets a copy.
deb: ## Build Debian packages, into build/deb/
	@scripts/deps host-deb
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -r $(PACKAGED) $(BUILD)/deb/source
	cd $(BUILD)/deb/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign
	rm -r $(BUILD)/deb/source

rpm: ## Build RPM packages, into build/rpm/ [RPMFLAGS='options']
	rm -rf $(BUILD)/rpm
	mkdir -p $(BUILD)/rpm/work/SOURCES
	tar -czf $(BUILD)/rpm/work/SOURCES/sluice-$(VERSION).tar.gz --transform 's,^,sluice-$(VERSION)/,S' $(PACKAGED)
	MAKEFLAGS= rpmbuild -ba $(RPMFLAGS) -D '_topdir $(abspath $(BUILD))/rpm/work' rpm/sluice.spec
	mv $(BUILD)/rpm/work/RPMS/*/*.rpm $(BUILD)/rpm
	mv $(BUILD)/rpm/work/SRPMS $(BUILD)/rpm/source
	rm -r $(BUILD)/rpm/work

demo: ## Run verified NVMe over Fabrics on sluice in a guest
	@scripts/demo

shell: ## Open a shell in a guest that has the device sluice0 [GUEST='options']
	@scripts/guest $(GUEST)

cluster: ## Open a shell in a cluster of four guests, with mpirun [GUEST='options']
	@scripts/guest --nodes 4 --cpus 1 $(GUEST)

# Their scripts set up all the rest, but need Python first.
test test-all lint bench: host-packages

host-packages:
	@scripts/deps host

# Patterns and names reach the scripts through the environment, as text.
test: ## Run the linters and the tests [T=pattern]
	@scripts/run-tests -- "$$T"

test-all: ## The same, and the slow tests [T=pattern]
	@scripts/run-tests --slow -- "$$T"

lint: ## Run the linters and type checkers [FILES='file...']
	@scripts/lint $$FILES

bench: ## Measure sluice beside its peers [ROWS=pattern] [PEERS=a,b] [RUNS=n] [NATIVE=1]
	@scripts/run-bench --rows "$$ROWS" --peers "$$PEERS" $${RUNS:+--runs "$$RUNS"} $(if $(NATIVE),--native)

clean: ## Remove build/; the cache of kernels and guest packages stays
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.* ## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12
