# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The provider's own objects against a mock kernel. They need no guest, which is
# where a program named *-tests would run; tests/scenarios/provider.bats runs them.

PROVIDER_UNIT_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/provider/*.cpp))

TEST_TARGETS += $(BUILD)/bin/provider-unit

$(PROVIDER_UNIT_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(PROVIDER_FLAGS) -O0 -g1 -Werror -Iproviders/sluice -MMD -MP -c -o $@ $<

$(BUILD)/bin/provider-unit: $(PROVIDER_UNIT_OBJECTS) $(PROVIDER_OBJECTS) \
		$(BUILD)/tests/verbs/support/filter.o
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -Wl,--wrap=ioctl -o $@ $^ -lgtest_main -lgmock -lgtest -ldl

-include $(PROVIDER_UNIT_OBJECTS:.o=.d)
