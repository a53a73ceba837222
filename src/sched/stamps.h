/*
 * When a worker began what it is doing, so that others can see a callback that does not return, and
 * how busy the worker is. Only the worker writes these. Relaxed: they are statistics.
 *
 * Even the coarse clock costs as much as a quick action. So a spell of work is stamped as it
 * begins, and then at every STAMP_STRIDEth item. A tick of the clock during work, or a long rest,
 * buys a stamp for each of the next EXACT_STAMPS items, so slow items all have their own. One that
 * follows quick ones is taken to have begun with its stride.
 */
#ifndef SCHED_STAMPS_H
#define SCHED_STAMPS_H

#include "base/clock.h"

#define EXACT_STAMPS 32
#define STAMP_STRIDE 64

struct stamps {
	uint64_t due;		  /* the progress at which to stamp again, or to end a step */
	_Atomic uint64_t last_ns; /* 0 while the worker has no work */
	uint64_t tick_ns;	  /* what the clock last said */
	uint32_t exact;		  /* how many more items get a stamp each */
	/* The ticks that passed during work. Short spells add up by chance, as in a profile. */
	_Atomic uint64_t busy_ns;
	/* The most time between two stamps, in the latest even minute and the latest odd one. */
	struct {
		_Atomic uint64_t minute, ns;
	} longest[2];
};

void stamps_note_tick(struct stamps *stamps, uint64_t now_ns);
/* Any thread may ask these two. Each includes the item that is in progress. */
uint64_t stamps_busy(const struct stamps *stamps);
/* In this minute and the one before. */
uint64_t stamps_longest(const struct stamps *stamps);

ALWAYS_INLINE void stamps_read_clock(struct stamps *stamps)
{
	uint64_t now_ns = clock_coarse();

	if (unlikely(now_ns != stamps->tick_ns))
		stamps_note_tick(stamps, now_ns);
}

/* The item after @progress others is about to begin, in a step that ends at @limit. */
ALWAYS_INLINE void stamps_begin_item(struct stamps *stamps, uint64_t progress, uint64_t limit)
{
	stamps->due = MIN(progress + STAMP_STRIDE, limit);
	stamps_read_clock(stamps);
	store(&stamps->last_ns, stamps->tick_ns, relaxed);
	if (unlikely(stamps->exact)) {
		stamps->exact--;
		stamps->due = progress + 1;
	}
}

ALWAYS_INLINE void stamps_end_work(struct stamps *stamps)
{
	stamps_read_clock(stamps);
	store(&stamps->last_ns, 0, relaxed);
	stamps->due = 0;
}

/* The precise clock has been read for another reason. If something was slow, end the stride. */
static inline void stamps_review(struct stamps *stamps, uint64_t now_ns)
{
	if (unlikely(now_ns > stamps->tick_ns + COARSE_LAG_NS))
		stamps->due = 0;
}

#endif
