# The dagring command, its tests and its fuzzer.

COMMAND_SOURCES := $(wildcard src/cli/*.c)
COMMAND_OBJECTS := $(call objects,$(COMMAND_SOURCES))
COMMAND_LIBS := -lyaml -ljansson

$(COMMAND_OBJECTS): OWN_FLAGS := -DXXH_INLINE_ALL

$(BUILD)/dagring: $(COMMAND_OBJECTS) $(STATIC)
	$(LINK) -o $@ $^ $(COMMAND_LIBS) $(LIB_LIBS) $(ALLOCATOR)

COMMAND_MISSING := $(strip $(foreach lib,yaml-0.1 jansson jemalloc, \
	$(shell $(PKG_CONFIG) --exists $(lib) 2>/dev/null || echo $(lib))))

.PHONY: command
all: command
test-programs: $(BUILD)/dagring
command: $(if $(COMMAND_MISSING),,$(BUILD)/dagring)
	$(if $(COMMAND_MISSING),@echo "Note: dagring is left out. It needs: $(COMMAND_MISSING)")

$(BUILD)/tests/cli/%: OWN_LIBS := -ljansson

# Everything is rebuilt with clang, in a folder of its own. What it learns stays in that folder.
FUZZ_SECONDS ?= 60
PLAN_FUZZ_BUILD := $(BUILD)/fuzz-plan

$(BUILD)/plan_fuzz: $(call objects,tests/fuzz/plan_fuzz.c \
		$(filter-out src/cli/main.c src/cli/file.c,$(COMMAND_SOURCES))) $(STATIC)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(COMMAND_LIBS) $(LIB_LIBS)

.PHONY: fuzz-plan
fuzz-plan:
	$(MAKE) BUILD=$(PLAN_FUZZ_BUILD) CC=clang SANITIZE=address,undefined,fuzzer-no-link \
		CFLAGS='-O1 -g' $(PLAN_FUZZ_BUILD)/plan_fuzz
	mkdir -p $(PLAN_FUZZ_BUILD)/corpus
	cp docs/examples/*.yaml tests/fuzz/plans/* $(PLAN_FUZZ_BUILD)/corpus
	cd $(PLAN_FUZZ_BUILD) && ./plan_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 corpus
