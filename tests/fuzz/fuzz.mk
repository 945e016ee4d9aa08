# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# libFuzzer programs around the driver's and the switch's own source files. kernel.h stands in for
# the kernel's headers, which are therefore empty files here.

FUZZ_DRIVER := drivers/infiniband/hw/sluice
FUZZ_BUILD := $(BUILD)/tests/fuzz
FUZZ_EMPTY := $(addprefix $(FUZZ_BUILD)/, \
	linux/align.h linux/bitfield.h linux/sizes.h linux/unaligned.h rdma/ib_verbs.h)
FUZZ_SANITIZED := -O1 -g -Wall -Werror -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_FLAGS := $(FUZZ_SANITIZED) -Iinclude -I$(FUZZ_BUILD) -iquote$(FUZZ_DRIVER)
FUZZ_HEADERS := tests/fuzz/kernel.h $(FUZZ_EMPTY) include/uapi/rdma/sluice-abi.h \
	$(addprefix $(FUZZ_DRIVER)/,limits.h link/burst.h link/packet.h transport/wqe.h)
DRIVER_FUZZERS := $(BUILD)/bin/fuzz-packet $(BUILD)/bin/fuzz-wqe
SWITCH_FUZZERS := $(BUILD)/bin/fuzz-switch $(BUILD)/bin/fuzz-topology
FUZZERS := $(DRIVER_FUZZERS) $(SWITCH_FUZZERS)

# They run on this machine, so a cross build leaves them out.
TEST_TARGETS += $(if $(SYSROOT),,$(FUZZERS))

.PHONY: fuzzers fuzz-headers
fuzzers: $(FUZZERS)
fuzz-headers: $(FUZZ_EMPTY)

$(FUZZ_EMPTY):
	@mkdir -p $(@D)
	@touch $@

$(FUZZ_BUILD)/packet.o: $(FUZZ_DRIVER)/link/packet.c
$(FUZZ_BUILD)/wqe.o: $(FUZZ_DRIVER)/transport/wqe.c
$(FUZZ_BUILD)/packet.o $(FUZZ_BUILD)/wqe.o: $(FUZZ_HEADERS)
	clang $(FUZZ_FLAGS) -include tests/fuzz/kernel.h -c -o $@ $(filter %.c,$^)

$(DRIVER_FUZZERS): $(BUILD)/bin/fuzz-%: tests/fuzz/%.cpp $(FUZZ_BUILD)/%.o
	@mkdir -p $(@D)
	clang++ -std=c++20 $(FUZZ_FLAGS) -o $@ $^

FUZZ_SWITCH_OBJECTS := $(patsubst %,$(FUZZ_BUILD)/tools/sluice-switch/%.o, \
	cable directed_route fabric mad packet performance_agent places subnet_agent switch topology)
FUZZ_SWITCH_MAINS := $(patsubst %,$(FUZZ_BUILD)/tests/fuzz/%.o,switch topology)

$(FUZZ_SWITCH_OBJECTS) $(FUZZ_SWITCH_MAINS): $(FUZZ_BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	clang++ -std=c++20 $(FUZZ_SANITIZED) -Itools/sluice-switch -Itests/switch -MMD -MP -c -o $@ $<

$(BUILD)/bin/fuzz-switch: $(FUZZ_SWITCH_OBJECTS)
$(BUILD)/bin/fuzz-topology: $(FUZZ_BUILD)/tools/sluice-switch/topology.o
$(SWITCH_FUZZERS): $(BUILD)/bin/fuzz-%: $(FUZZ_BUILD)/tests/fuzz/%.o
	@mkdir -p $(@D)
	clang++ $(FUZZ_SANITIZED) -o $@ $^ $(SWITCH_LIBRARIES)

-include $(FUZZ_SWITCH_OBJECTS:.o=.d) $(FUZZ_SWITCH_MAINS:.o=.d)
