/* The end of an inbox: its last shard closes, and its last reference is dropped. */
#include "inbox/inbox.h"

void inbox_destroy(struct dgr_inbox *inbox)
{
	dgr_run_free(inbox->life);
	dgr_run_free(inbox->end);
	dgr_graph_free(inbox->step_graph);
	for (uint32_t i = 0; i < inbox->shard_count; i++)
		hash_fini(&inbox->shards[i].table);
	free(inbox);
}

/* Acquire and release, here and below: the last to count down sees all that the others did. */
void inbox_unref(struct dgr_inbox *inbox)
{
	if (fetch(sub, &inbox->refs, 1, acq_rel) == 1)
		inbox_destroy(inbox);
}

void inbox_shard_closed(struct dgr_inbox *inbox)
{
	if (fetch(sub, &inbox->open_shards, 1, acq_rel) == 1) {
		dgr_run_signal(inbox->end, CLOSED_EVENT);
		dgr_run_signal(inbox->life, CLOSED_EVENT);
		inbox_unref(inbox);
	}
}
