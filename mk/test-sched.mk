# The calls that programs in tests/sched/ wrap.

wrapped = $(1:%=-Wl,--wrap=%)
$(BUILD)/tests/sched/idle_test: OWN_LIBS := $(call wrapped,clock_gettime)
$(BUILD)/tests/sched/memory_test: OWN_LIBS := $(call wrapped,malloc calloc aligned_alloc realloc free)
$(BUILD)/tests/sched/options_test: OWN_LIBS := $(call wrapped,malloc calloc aligned_alloc \
	pthread_mutex_lock io_uring_submit io_uring_submit_and_get_events timerfd_settime clock_gettime)
