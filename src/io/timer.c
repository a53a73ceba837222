/* Adding, canceling and firing timers, each under the heap's lock. */
#include "io/timer.h"

static uint64_t deadline_of(const struct heap_node *node)
{
	return node ? container_of(node, const struct timer, node)->deadline_ns : DGR_FOREVER;
}

static bool is_sooner(const struct heap_node *a, const struct heap_node *b)
{
	return deadline_of(a) < deadline_of(b);
}

void timers_init(struct timers *timers)
{
	*timers = (struct timers){ .heap.before = is_sooner, .earliest_ns = DGR_FOREVER };
}

static void publish_and_unlock(struct timers *timers)
{
	store(&timers->earliest_ns, deadline_of(timers->heap.top), relaxed);
	lock_release(&timers->lock);
}

static void take_out(struct timers *timers, struct timer *timer)
{
	heap_remove(&timers->heap, &timer->node);
	timer->deadline_ns = 0;
}

void timers_add(struct timers *timers, struct timer *timer, uint64_t deadline_ns)
{
	lock_acquire(&timers->lock);
	timer->deadline_ns = MAX(deadline_ns, 1);
	heap_add(&timers->heap, &timer->node);
	publish_and_unlock(timers);
}

bool timers_cancel(struct timers *timers, struct timer *timer)
{
	lock_acquire(&timers->lock);

	bool armed = timer->deadline_ns;

	if (armed)
		take_out(timers, timer);
	publish_and_unlock(timers);
	return armed;
}

void timers_fire(struct timers *timers, uint64_t now_ns, struct io *io)
{
	if (timers_earliest(timers) > now_ns)
		return;
	lock_acquire(&timers->lock);
	while (deadline_of(timers->heap.top) <= now_ns) {
		struct timer *timer = container_of(timers->heap.top, struct timer, node);

		take_out(timers, timer);
		timer->fire(timer, io);
	}
	publish_and_unlock(timers);
}
