# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The loads and the NICs that scripts/uml runs. They build only with KERNEL=uml.

.PHONY: real-cpu-module
real-cpu-module:
	@mkdir -p '$(MODULE_DIR)/tests'
	@cp -rsf $(abspath tests/real-cpu) '$(MODULE_DIR)/tests'
	flock '$(MODULE_DIR)' $(MAKE) -C '$(KDIR)' M='$(MODULE_DIR)/tests/real-cpu' $(KBUILD_ARGS) modules
