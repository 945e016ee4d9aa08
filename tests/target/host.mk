# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
TEST_TARGETS += $(BUILD)/bin/nvmf-test-host

$(BUILD)/tests/target/%.o: tests/target/%.cpp $(wildcard tests/target/*.h)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -O0 -c -o $@ $<

$(BUILD)/bin/nvmf-test-host: $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/target/*.cpp))
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs
