# The fuzzers of the two readers. Each is rebuilt with clang in a folder of its own, which keeps its
# corpus.

FUZZ_SECONDS ?= 60
FUZZ_SEEDS_plan := docs/examples/*.yaml tests/fuzz/plans/*
FUZZ_SEEDS_journal := tests/journal/*.journal

PLAN_FUZZ_OBJECT := $(call objects,tests/fuzz/plan_fuzz.c)
$(PLAN_FUZZ_OBJECT): OWN_FLAGS += $(COMMAND_FLAGS)
# The linters learn its flags from its rule.
everything: $(PLAN_FUZZ_OBJECT)

$(BUILD)/plan_fuzz: $(PLAN_FUZZ_OBJECT) $(call objects, \
		$(filter-out %/file.c,$(wildcard src/cli/base/*.c src/cli/plan/*.c))) $(STATIC)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(COMMAND_LIBS) $(LIB_LIBS)

$(BUILD)/journal_fuzz: $(call objects,tests/fuzz/journal_fuzz.c) $(LIB_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIB_LIBS)

.PHONY: fuzz-plan fuzz-journal
fuzz-plan fuzz-journal: fuzz-%:
	$(MAKE) BUILD=$(BUILD)/$@ CC=clang SANITIZE=address,undefined,fuzzer-no-link \
		CFLAGS='-O1 -g' $(BUILD)/$@/$*_fuzz
	mkdir -p $(BUILD)/$@/corpus
	cp $(FUZZ_SEEDS_$*) $(BUILD)/$@/corpus
	cd $(BUILD)/$@ && ./$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 corpus
