# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Checks that need adapters with other settings, which small-adapter.bats provides for.

TEST_TARGETS += $(BUILD)/bin/settings-checks

$(BUILD)/bin/settings-checks: $(BUILD)/tests/settings/checks.o \
		$(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/verbs/support/*.cpp))
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest_main -lgtest -libverbs

$(BUILD)/tests/settings/checks.o: tests/settings/checks.cpp \
		$(BUILD)/tests/verbs/support/fixture.h.gch
	@mkdir -p $(@D)
	$(CXX) $(VERBS_FLAGS) -I$(BUILD)/tests/verbs -Itests/verbs -c -o $@ $<
