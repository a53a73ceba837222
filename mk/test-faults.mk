# What the programs in tests/faults/ need beyond mk/tests.mk.

$(BUILD)/obj/tests/faults/%.o: OWN_FLAGS += $(if $(SANITIZE),-DSANITIZED)

COUNTED_CALLS := malloc calloc realloc aligned_alloc pthread_mutex_lock clock_gettime
$(BUILD)/tests/faults/costs_test: OWN_LIBS := $(COUNTED_CALLS:%=-Wl,--wrap=%)
$(BUILD)/tests/faults/jemalloc_test: OWN_LIBS := $(ALLOCATOR)
$(BUILD)/tests/faults/linking_test: | $(SHARED) $(STATIC)
