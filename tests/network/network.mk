# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# What the device says on the wire, tested with the verbs tests' fixtures.

NETWORK_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/network/*.cpp))
NETWORK_SUPPORT := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/verbs/support/*.cpp))
NETWORK_SWEEPS := $(addprefix $(BUILD)/bin/,size-sweep flush-sweep fault-sweep xrc-sweep)

TEST_TARGETS += $(BUILD)/bin/network-tests $(NETWORK_SWEEPS)

$(BUILD)/bin/network-tests: $(filter-out %_sweep.o,$(NETWORK_OBJECTS))
$(NETWORK_SWEEPS): $(BUILD)/bin/%-sweep: $(BUILD)/tests/network/%_sweep.o
$(BUILD)/bin/network-tests $(NETWORK_SWEEPS): $(NETWORK_SUPPORT)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest_main -lgtest -libverbs

$(NETWORK_OBJECTS): $(BUILD)/%.o: %.cpp $(wildcard tests/network/*.h) \
		$(BUILD)/tests/verbs/support/fixture.h.gch
	@mkdir -p $(@D)
	$(CXX) $(VERBS_FLAGS) -I$(BUILD)/tests/verbs -Itests/verbs -c -o $@ $<
