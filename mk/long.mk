# The checks that take too long for every change.

REPEAT ?= 50
SOAK_SECONDS ?= 1200
SOAK_CLIENTS := $(BUILD)/tests/soak/clients

.PHONY: test-kernel test-repeat soak
test-kernel:
	@scripts/packages kernel
	@$(MAKE) -s all test-programs
	@tests/kernel/run $(BUILD) $(SELECTED_TESTS)

test-repeat: all test-programs
	@scripts/repeat-tests $(REPEAT) $(BUILD)/repeat.log $(SELECTED_TESTS)

$(SOAK_CLIENTS): $(call objects,tests/soak/clients.c)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

test-programs: $(SOAK_CLIENTS)

soak:
	@scripts/packages tools examples
	@$(MAKE) -s examples trace $(SOAK_CLIENTS)
	@tests/soak/run $(BUILD) $(SOAK_SECONDS)
