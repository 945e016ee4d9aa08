# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Built by the benchmark alone.

$(BUILD)/bin/bench-growth $(BUILD)/bin/bench-paging: $(BUILD)/bin/bench-%: tests/bench/%.cpp tests/bench/pairs.h
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -pthread -o $@ $< -libverbs
