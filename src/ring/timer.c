/*
 * A worker's timers: one heap, and one kernel timer for whichever is first. Canceling a kernel
 * timeout takes time in proportion to how many there are, so none of these is one.
 */
#include "base/clock.h"
#include "ring/ring.h"
#include <sys/timerfd.h>

static bool sooner(const struct heap_node *a, const struct heap_node *b)
{
	return container_of(a, const struct timer, node)->deadline_ns <
	       container_of(b, const struct timer, node)->deadline_ns;
}

void ring_init_timers(struct ring *ring)
{
	ring->timers.before = sooner;
	ring->armed_ns = DGR_FOREVER;
}

void ring_arm(struct ring *ring, struct timer *timer, uint64_t deadline_ns)
{
	ring_disarm(ring, timer);
	timer->deadline_ns = MAX(deadline_ns, 1);
	heap_add(&ring->timers, &timer->node);
}

void ring_disarm(struct ring *ring, struct timer *timer)
{
	if (timer->deadline_ns)
		heap_remove(&ring->timers, &timer->node);
	timer->deadline_ns = 0;
}

bool ring_fire(struct ring *ring, uint64_t now_ns)
{
	if (ring_deadline(ring) > now_ns)
		return false;

	struct timer *timer = container_of(ring->timers.top, struct timer, node);

	ring_disarm(ring, timer);
	timer->fire(timer);
	return true;
}

void ring_set_alarm(struct ring *ring, uint64_t now_ns)
{
	uint64_t deadline_ns = ring_deadline(ring);
	struct itimerspec alarm = { 0 };

	/* An alarm that is early, but soon, costs one idle wake-up: less than moving it. */
	if (ring->armed_ns > now_ns && ring->armed_ns <= deadline_ns &&
	    (ring->armed_ns == deadline_ns || ring->armed_ns - now_ns < 50 * DGR_MS))
		return;
	if (deadline_ns != DGR_FOREVER)
		alarm.it_value = clock_timespec(deadline_ns);
	/* This also makes the descriptor unreadable, if it had fired. */
	timerfd_settime(ring->timer_fd, TFD_TIMER_ABSTIME, &alarm, NULL);
	ring->armed_ns = deadline_ns;
}
