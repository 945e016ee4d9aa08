# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The tests spend their time in the kernel, so they are built for a quick compile.

VERBS_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tests/verbs/*.cpp tests/verbs/support/*.cpp))
VERBS_FLAGS = $(CXXFLAGS) -O0 -g1 -Werror -Wno-missing-field-initializers -pthread -Iinclude/uapi
VERBS_HEADER := $(BUILD)/tests/verbs/support/fixture.h.gch

TEST_TARGETS += $(BUILD)/bin/verbs-tests $(BUILD)/bin/mistake

$(BUILD)/bin/verbs-tests: $(VERBS_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(LDFLAGS) -pthread -o $@ $^ -lgtest_main -lgtest -libverbs

$(BUILD)/bin/mistake: tests/verbs/programs/mistake.cpp $(BUILD)/tests/verbs/mistakes.o \
		$(filter $(BUILD)/tests/verbs/support/%,$(VERBS_OBJECTS))
	@mkdir -p $(@D)
	$(CXX) $(VERBS_FLAGS) $(LDFLAGS) -Itests/verbs -o $@ $^ -lgtest -libverbs

$(addprefix $(BUILD)/tests/verbs/,mistakes.o strict.o): tests/verbs/mistakes.h

$(VERBS_HEADER): tests/verbs/support/fixture.h $(wildcard tests/verbs/support/*.h)
	@mkdir -p $(@D)
	$(CXX) $(VERBS_FLAGS) -x c++-header -o $@ $<

# A test includes <support/fixture.h> first, and finds the precompiled one.
$(VERBS_OBJECTS): $(BUILD)/%.o: %.cpp $(VERBS_HEADER)
	$(CXX) $(VERBS_FLAGS) -I$(BUILD)/tests/verbs -Itests/verbs -c -o $@ $<
