# The inbox's memory test counts allocations, and makes them fail.

$(BUILD)/tests/inbox/memory_test: OWN_LIBS := \
	$(foreach name,malloc calloc realloc aligned_alloc strdup free,-Wl,--wrap=$(name))
