# The journal's tests watch its writes and syncs, and fail its allocations.

$(BUILD)/tests/journal/crash_test: OWN_LIBS += -Wl,--wrap=ring_submit,--wrap=fdatasync,--wrap=fsync
$(BUILD)/tests/journal/writer_test: OWN_LIBS += -Wl,--wrap=ring_submit
$(BUILD)/tests/journal/memory_test: OWN_LIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

# The reader's fuzzer. All is rebuilt with clang in a folder of its own, which keeps the corpus.
FUZZ_SECONDS ?= 60
JOURNAL_FUZZ_BUILD := $(BUILD)/fuzz-journal

$(BUILD)/journal_fuzz: $(call objects,tests/fuzz/journal_fuzz.c) $(LIB_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIB_LIBS)

.PHONY: fuzz-journal
fuzz-journal:
	$(MAKE) BUILD=$(JOURNAL_FUZZ_BUILD) CC=clang SANITIZE=address,undefined,fuzzer-no-link \
		CFLAGS='-O1 -g' $(JOURNAL_FUZZ_BUILD)/journal_fuzz
	mkdir -p $(JOURNAL_FUZZ_BUILD)/corpus
	cp tests/journal/*.journal $(JOURNAL_FUZZ_BUILD)/corpus
	cd $(JOURNAL_FUZZ_BUILD) && ./journal_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 corpus
