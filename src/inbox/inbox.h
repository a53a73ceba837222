/*
 * The inside of an inbox.
 *
 * Keys are spread over shards. All that happens to a key is a message to its shard, and one thread
 * at a time, in a job called the shard's pump, acts on the messages in batches. So the state of a
 * key needs no lock and stays in one core's cache, and runs are started from a worker.
 *
 * A key has no record of its own. Its current item stands for it in the shard's table and holds the
 * items that wait, so nothing is allocated after a post and nothing is left when the key is idle.
 *
 *	inbox.c     the public calls, and an inbox's life
 *	pump.c      acting on a shard's messages
 *	recovery.c  holding items back and replaying them
 *	key.c       the order of one key's items
 *	mailbox.c   sending messages, and waking a shard
 *	end.c       freeing an inbox
 */
#ifndef INBOX_INBOX_H
#define INBOX_INBOX_H

#include "base/hash_table.h"
#include "base/memory.h"
#include "base/stack.h"
#include "sched/job.h"

#include <dagring.h>
#include <pthread.h>

enum request {
	REQUEST_POST,
	REQUEST_RECOVER,
	/* The caller's callbacks never see these two. */
	REQUEST_TERMINATE,
	REQUEST_CANCEL,
};

/* What a current item's run is for. */
enum stage { STAGE_NONE, STAGE_PREPARE, STAGE_WORK, STAGE_DELAY };

/* The pump owns an item, but for the fields that the end of its run writes. */
struct item {
	union {
		struct stack_node mail; /* in a mailbox */
		struct item *next;	/* in a backlog, or a circular list of waiting items */
	};
	struct hash_node node;
	struct dgr_item view;
	struct shard *shard;
	uint8_t request;

	/* For recovery. A declaration is a REQUEST_RECOVER or a REQUEST_TERMINATE. */
	bool early; /* it was sent before recovery ended */
	/*
	 * Of a held item: it is dropped if its key's declaration succeeds. Of a declaration: such
	 * an item has been found.
	 */
	bool covered;
	bool deleted; /* of a declaration: a held delete of its key is to be replayed */
	bool settled; /* of a declaration: it is over, and stays in the table for the replay */

	/* Of a key's current item. */
	struct item *waiting; /* the last that waits, whose next is the first; or NULL */
	struct dgr_run *run;  /* a reference, or NULL */
	atomic_bool canceled;
	uint8_t stage;
	bool starting; /* its start callback is being called */

	/* Written as its run ends; the pump reads them after the message that says so. */
	bool succeeded; /* in any attempt */
	bool retry;
	int step_error; /* of the preparation or the delay */
	uint64_t delay_ns;

	char key[];
};

/* It only moves forward. */
enum phase { PHASE_RECOVERING, PHASE_OPEN, PHASE_DRAINING, PHASE_STOPPING };

/* Messages in one call of a pump: enough to spread its cost, while their runs stay cached. */
#define BATCH 64

/* Posters, workers and the pump each write to their own cache lines. */
struct shard {
	alignas(CACHE_LINE) struct stack intake;

	alignas(CACHE_LINE) pthread_mutex_t lock; /* held to wake the shard and to let it rest */
	bool resting; /* it has no pump, and its mailboxes are closed until it is woken */

	alignas(CACHE_LINE) struct stack ended; /* current items whose runs are gone */

	alignas(CACHE_LINE) _Atomic uint64_t released; /* how many posted items, in all */

	alignas(CACHE_LINE) struct dgr_inbox *inbox;

	alignas(CACHE_LINE) struct hash_table table;
	struct item *backlog; /* taken from the intake, oldest first */
	struct item *held;    /* for the replay, newest first */
	struct item *settled; /* declarations that are over, to free after the replay */
	struct job pump;
	bool recovering;
	bool listed;  /* every declaration has been taken from the intake */
	bool stopped; /* its runs have been canceled */
};

#define HASH_SECRET_SIZE 192

struct dgr_inbox {
	struct dgr_inbox_opts opts;
	struct dgr_executor *executor; /* in use only while a shard is open */
	_Atomic enum phase phase;
	uint32_t shard_count;
	struct dgr_graph *step_graph; /* prepares an item, or delays it */
	struct dgr_run *life; /* canceled to stop the inbox, by its owner or by the executor's */
	struct dgr_run *end;  /* ends when the last shard has closed */
	atomic_uint open_shards;
	atomic_uint refs; /* the caller, the life run, and the open shards together */
	unsigned char secret[HASH_SECRET_SIZE];

	alignas(CACHE_LINE) _Atomic uint64_t posted; /* how many items have been accepted */
	_Atomic uint64_t post_limit; /* the capacity plus the releases, when last counted */

	struct shard shards[];
};

/* end.c */
#define CLOSED_EVENT "closed"
void inbox_destroy(struct dgr_inbox *inbox);
void inbox_unref(struct dgr_inbox *inbox);
void inbox_shard_closed(struct dgr_inbox *inbox);

/* pump.c */
void shard_init(struct shard *shard, struct dgr_inbox *inbox);

/* mailbox.c */
int shard_send(struct shard *shard, struct item *item);
void shard_send_ended(struct item *item);
void shard_wake(struct shard *shard);
void shard_wake_here(struct shard *shard);

/* key.c */
void item_give_up(struct item *item, int status);
void item_interrupt(struct item *item);
struct item *key_current(const struct item *item);
int64_t item_step(struct dgr_task *task, void *arg);
void key_begin(struct item *item);
void key_queue(struct item *current, struct item *item);
void key_admit(struct item *item);
void key_cancel(struct item *request);
void key_continue(struct item *item);

/* recovery.c */
void recovery_declare(struct item *item);
void recovery_replay(struct shard *shard);

/* Acquire: pairs with the release in advance(), so that earlier posts are seen with the phase. */
static inline enum phase inbox_phase(const struct dgr_inbox *inbox)
{
	return load(&inbox->phase, acquire);
}

static inline void item_push(struct item **stack, struct item *item)
{
	item->next = *stack;
	*stack = item;
}

static inline struct item *item_pop(struct item **stack)
{
	struct item *item = *stack;

	if (item)
		*stack = item->next;
	return item;
}

#endif
