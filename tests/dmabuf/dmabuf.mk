# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

TEST_TARGETS += $(BUILD)/tests/dmabuf-allocator.so

$(BUILD)/tests/dmabuf-allocator.so: tests/dmabuf/allocator.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $<
