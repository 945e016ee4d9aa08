# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

TEST_TARGETS += $(BUILD)/tests/close-together.so

$(BUILD)/tests/close-together.so: tests/libfabric/close_together.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $<
