# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The test runner's parts: one module for each kind of test, and one that runs them."""
