# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""pyverbs' DmaBufMR calls a method of its buffer that only C can see, and so fails on every adapter.

The method would only have a buffer that is closed early close its MRs.
"""
import gc

from pyverbs.dmabuf import DmaBuf

gc.get_referents(vars(DmaBuf))[0]["add_ref"] = lambda buffer, region: None
