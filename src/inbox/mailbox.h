/*
 * A shard's two mailboxes. It is resting, awake or closed, and both show which. While it is awake
 * exactly one pump exists, and a message costs one compare-and-swap. Waking and resting take the
 * shard's lock, which orders one pump's work before the next one's.
 */
#ifndef INBOX_MAILBOX_H
#define INBOX_MAILBOX_H

#include "inbox/inbox.h"

#define RESTING ((struct item *)1)
#define CLOSED ((struct item *)2)

/*
 * The pump walks lists of items that other cores wrote. So that those misses overlap, each item
 * names one that is a few steps further on, to prefetch. Relaxed: a wrong hint does no harm.
 */
static inline void leave_hint(struct trail *trail, struct item *item)
{
	uint32_t slot = load(&trail->next, relaxed);

	store(&trail->next, slot + 1 < ARRAY_SIZE(trail->items) ? slot + 1 : 0, relaxed);
	item->chain = load(&trail->items[slot], relaxed);
	store(&trail->items[slot], item, relaxed);
}

#endif
