# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

SOAK_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/soak/*.cpp))
VERBS_SUPPORT := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/verbs/support/*.cpp))

TEST_TARGETS += $(BUILD)/bin/soak-load

$(BUILD)/bin/soak-load: $(SOAK_OBJECTS) $(VERBS_SUPPORT)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest -libverbs

$(SOAK_OBJECTS): $(BUILD)/%.o: %.cpp tests/soak/load.h $(wildcard tests/verbs/support/*.h)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -O1 -g1 -Wno-missing-field-initializers -pthread -Itests/verbs -c -o $@ $<

.PHONY: soak
soak: ## Run verified traffic under random faults, then the fuzzers [MINUTES=30] [SEED=1] [FUZZ_MINUTES=5]
	@scripts/soak "$${MINUTES:-30}" "$${SEED:-1}" "$${FUZZ_MINUTES:-5}"
