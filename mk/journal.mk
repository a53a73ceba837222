# The journal's tests watch its writes and syncs, and fail its allocations.

$(BUILD)/tests/journal/crash_test: OWN_LIBS += -Wl,--wrap=ring_submit,--wrap=reactor_submit,--wrap=fdatasync,--wrap=fsync
$(BUILD)/tests/journal/writer_test: OWN_LIBS += -Wl,--wrap=ring_submit,--wrap=reactor_submit
$(BUILD)/tests/journal/memory_test: OWN_LIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc
