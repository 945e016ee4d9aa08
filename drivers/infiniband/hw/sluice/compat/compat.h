/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Included before every file of the driver: what differs between kernels lives here. */
#ifndef SLUICE_COMPAT_COMPAT_H
#define SLUICE_COMPAT_COMPAT_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cleanup.h>
#include <linux/ktime.h>
#include <linux/spinlock.h>
#include <linux/unaligned.h>

#endif
