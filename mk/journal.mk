# The journal's tests watch its writes and syncs.

$(BUILD)/tests/journal/crash_test: OWN_LIBS += -Wl,--wrap=ring_submit,--wrap=fdatasync,--wrap=fsync
$(BUILD)/tests/journal/writer_test: OWN_LIBS += -Wl,--wrap=ring_submit
