# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The switch's own objects, without a guest. tests/scenarios/switch-host.bats runs them.

SWITCH_UNIT_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/switch/*.cpp))

TEST_TARGETS += $(if $(SYSROOT),,$(BUILD)/bin/switch-unit)

$(SWITCH_UNIT_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -O0 -g1 -Werror -Wno-missing-field-initializers -Itools/sluice-switch \
		-MMD -MP -c -o $@ $<

$(BUILD)/bin/switch-unit: $(SWITCH_UNIT_OBJECTS) $(filter-out %/main.o,$(SWITCH_OBJECTS))
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest_main -lgmock -lgtest $(SWITCH_LIBRARIES)

-include $(SWITCH_UNIT_OBJECTS:.o=.d)
