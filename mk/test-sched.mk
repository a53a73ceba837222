# The calls that programs in tests/sched/ wrap.

wrapped = $(1:%=-Wl,--wrap=%)
$(BUILD)/tests/sched/fairness_test $(BUILD)/tests/sched/idle_test: OWN_LIBS := $(call wrapped,clock_gettime)
$(BUILD)/tests/sched/memory_test: OWN_LIBS := $(call wrapped,malloc calloc aligned_alloc realloc free)
$(BUILD)/tests/sched/options_test: OWN_LIBS := $(call wrapped,malloc calloc aligned_alloc \
	action_start timerfd_settime clock_gettime)
$(BUILD)/tests/sched/batching_test: OWN_LIBS := $(call wrapped,clock_gettime io_buffers_take \
	ring_flush reactor_flush)
