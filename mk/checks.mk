# Checks of the code other than its tests, and coverage.

SOURCES = $(shell scripts/sources)
C_SOURCES = $(filter %.c %.cpp %.h %.hpp,$(SOURCES))

.PHONY: everything format lint lint-format lint-shell lint-layers lint-cycles lint-api lint-manual lint-tidy coverage
everything: all test-programs bench-program

format:
	@clang-format -i $(C_SOURCES)

lint: lint-format lint-shell lint-layers lint-cycles lint-api lint-manual lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_SOURCES)

lint-shell:
	@shellcheck -x $(sort $(filter %.sh %.bash,$(SOURCES)) \
		$(shell awk 'FNR == 1 && /^\043!.*sh$$/ { print FILENAME }' $(SOURCES)))

lint-layers:
	@scripts/check-layers $(LIB_FOLDERS)

lint-cycles: $(LIB_OBJECTS) $(call objects,$(wildcard src/cli/*.c src/cli/*/*.c bench/harness/*.c))
	@scripts/check-cycles $(LIB_OBJECTS)
	@scripts/check-cycles $(filter $(BUILD)/obj/src/cli/%,$^)
	@scripts/check-cycles $(filter $(BUILD)/obj/bench/%,$^)

lint-api: $(STATIC) $(SHARED)
	@scripts/check-api $^

# Generated pages carry no date, so that builds are reproducible.
lint-manual: manual
	@! mandoc -Tlint -Wwarning $(BUILD)/man/* docs/man/* 2>&1 | grep -v 'missing date'

# A clang build, in which clang-tidy sees each file with the flags that it is compiled with.
# Whatever that build has no rule for is checked afterwards, with the tests' flags.
TIDY := $(CURDIR)/scripts/tidy
lint-tidy:
	+@$(MAKE) -s BUILD=$(BUILD)/tidy WERROR=1 CFLAGS=-O1 CXXFLAGS=-O0 CC='$(TIDY) clang' \
		CXX='$(TIDY) clang++' CLANG='$(TIDY) clang' everything
	@objdump -d $(BUILD)/tidy/libdagring.a >$(BUILD)/tidy/libdagring.s
	@! grep -qw mfence $(BUILD)/tidy/libdagring.s || { echo 'mfence: use full_fence()'; exit 1; }
	@for file in $(filter %.c,$(SOURCES)); do \
		[ -e $(BUILD)/tidy/obj/$${file%.c}.o ] || $(TIDY) true -std=gnu11 -D_GNU_SOURCE \
			-Iinclude -iquote src -iquote tests -c $$file || exit; done

# Model checks of the lock-free protocols. They need spin.
.PHONY: check-protocols
check-protocols:
	@tests/protocol/check

COVERAGE := $(BUILD)/coverage
coverage:
	rm -f $$(find $(COVERAGE) -name '*.gcda' 2>/dev/null)
	$(MAKE) BUILD=$(COVERAGE) CC=gcc CFLAGS='-O0 -g --coverage -fprofile-update=atomic' check
	gcovr $(LIB_FOLDERS:%=--filter src/%/) --txt --html-details $(COVERAGE)/index.html \
		--print-summary --fail-under-line 90 $(LIB_FOLDERS:%=$(COVERAGE)/obj/src/%)
