# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard $(src)/drivers/*/*/Kbuild $(src)/drivers/*/*/*/Kbuild))
