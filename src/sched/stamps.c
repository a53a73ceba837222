/* What a worker does at most once in a tick of the coarse clock, and what others read of that. */
#include "sched/stamps.h"

#define MINUTE_NS (60 * DGR_SECOND)

static uint64_t in_progress(const struct stamps *stamps, uint64_t now_ns)
{
	uint64_t last_ns = load(&stamps->last_ns, relaxed);

	return last_ns ? subtract_saturating(now_ns, last_ns) : 0;
}

void stamps_note_tick(struct stamps *stamps, uint64_t now_ns)
{
	uint64_t took_ns = in_progress(stamps, now_ns), minute = now_ns / MINUTE_NS;
	__auto_type longest = &stamps->longest[minute % 2];

	if (took_ns || now_ns - stamps->tick_ns > COARSE_LAG_NS)
		stamps->exact = EXACT_STAMPS;
	stamps->tick_ns = now_ns;
	store(&stamps->last_ns, 0, relaxed);
	/* Release: whoever sees the sum no longer sees the item. Pairs with stamps_busy(). */
	store(&stamps->busy_ns, load(&stamps->busy_ns, relaxed) + took_ns, release);
	if (load(&longest->minute, relaxed) != minute || took_ns > load(&longest->ns, relaxed))
		store(&longest->ns, took_ns, relaxed);
	store(&longest->minute, minute, relaxed);
}

uint64_t stamps_busy(const struct stamps *stamps)
{
	/* In this order, an item that ends meanwhile is not counted twice. Acquire: pairs with the
	 * release in stamps_note_tick(). */
	uint64_t now_ns = clock_coarse(), sum_ns = load(&stamps->busy_ns, acquire);

	return sum_ns + in_progress(stamps, now_ns);
}

uint64_t stamps_longest(const struct stamps *stamps)
{
	uint64_t now_ns = clock_coarse(), most_ns = in_progress(stamps, now_ns);

	for (int i = 0; i < 2; i++) {
		uint64_t ns = load(&stamps->longest[i].ns, relaxed);

		if (load(&stamps->longest[i].minute, relaxed) + 1 >= now_ns / MINUTE_NS)
			most_ns = MAX(most_ns, ns);
	}
	return most_ns;
}
