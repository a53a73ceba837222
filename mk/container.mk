# The tests under a container's default limits, which forbid io_uring: so on the epoll back end.

CONFINE := $(BUILD)/tests/container/confine

$(CONFINE): $(call objects,tests/container/confine.c)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

.PHONY: check-confined test-container
test-programs: $(CONFINE)

check-confined: all test-programs
	@$(CONFINE) scripts/run-tests $(SELECTED_TESTS)

test-container: $(CONFINE) dist
	@scripts/packages test
	@tests/container/run $(CONFINE) $(TARBALL)
