# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The InfiniBand switch, with its manual and its unit.

SWITCH := $(BUILD)/bin/sluice-switch
SWITCH_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard tools/sluice-switch/*.cpp))
SWITCH_LIBRARIES := -libmad -lz

USER_TARGETS += $(SWITCH)
INSTALL_TARGETS += install-switch

$(SWITCH_OBJECTS): $(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) $(CPPFLAGS) $(CXXFLAGS) -Wno-missing-field-initializers -DSLUICE_VERSION='"$(VERSION)"' \
		-MMD -MP -c -o $@ $<

$(BUILD)/tools/sluice-switch/main.o: debian/changelog

$(SWITCH): $(SWITCH_OBJECTS)
	@mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^ $(SWITCH_LIBRARIES)

.PHONY: install-switch
install-switch: $(SWITCH)
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(SWITCH)
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/man/man8' tools/sluice-switch/sluice-switch.8
	install -D -m 644 -t '$(DESTDIR)$(SYSTEMD_UNIT_DIR)' tools/sluice-switch/sluice-switch.service

-include $(SWITCH_OBJECTS:.o=.d)
