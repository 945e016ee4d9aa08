# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the device says on the wire, tested with the verbs tests' fixtures.

NETWORK_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/network/*.cpp))
NETWORK_SUPPORT := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/verbs/support/*.cpp))
NETWORK_SWEEP := $(BUILD)/tests/network/size_sweep.o

TEST_TARGETS += $(BUILD)/bin/network-tests $(BUILD)/bin/size-sweep

$(BUILD)/bin/network-tests: $(filter-out $(NETWORK_SWEEP),$(NETWORK_OBJECTS))
$(BUILD)/bin/size-sweep: $(NETWORK_SWEEP)
$(BUILD)/bin/network-tests $(BUILD)/bin/size-sweep: $(NETWORK_SUPPORT)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest_main -lgtest -libverbs

$(NETWORK_OBJECTS): $(BUILD)/%.o: %.cpp $(wildcard tests/network/*.h) \
		$(BUILD)/tests/verbs/support/fixture.h.gch
	@mkdir -p $(@D)
	$(CXX) $(VERBS_FLAGS) -I$(BUILD)/tests/verbs -Itests/verbs -c -o $@ $<
