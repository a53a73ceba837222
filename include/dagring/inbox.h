/*
 * An inbox turns keyed items into runs: in order and one at a time for a key, in parallel across
 * keys. A key with nothing to do costs no memory.
 *
 * Thread safety: any thread, callbacks included, until the inbox is freed. Calls that do not
 * overlap take effect in the order in which they were made. The inbox's callbacks come on the
 * executor's workers, perhaps on several at once for different items, and with no lock held.
 */
#ifndef DAGRING_INBOX_H
#define DAGRING_INBOX_H

#include <dagring/run.h>

/* The most bytes in a key. Past it a call returns -E2BIG. */
#define DGR_MAX_KEY_SIZE 65535

/* An item's status: a newer item for its key took its place. */
#define DGR_SUPERSEDED (-EREMCHG)
/* An item's status: recovery made it needless. */
#define DGR_DROPPED (-ENOTUNIQ)

struct dgr_inbox;

enum dgr_item_kind {
	DGR_ITEM_ADD,
	DGR_ITEM_UPDATE,
	DGR_ITEM_DELETE,
	DGR_ITEM_RESUME, /* made by dgr_inbox_recover() */
};

/* It lasts until its release callback returns. Later versions may append fields. */
struct dgr_item {
	const char *key; /* a copy, with a zero byte after it */
	size_t key_size;
	uint64_t version;
	void *payload;
	enum dgr_item_kind kind;
	uint32_t attempts; /* how many have begun */
};

/* Called on the blocking pool ahead of each start callback, for work that blocks, such as opening
 * the key's journal. It returns 0, or an error that ends the attempt. A cancel may end it too. */
typedef int dgr_item_prepare_fn(struct dgr_item *item, void *arg);

/* The item's turn has come: return dgr_item_run(). If no run is started, what is returned is the
 * item's status: 0 for "nothing to do", or an error. Other keys wait meanwhile, so be quick. */
typedef int dgr_item_start_fn(struct dgr_item *item, void *arg);

/*
 * Tells what became of an item: once, and once more for each dgr_item_retry() that was accepted.
 * If it ran, @run is borrowed for the call and @status is as from dgr_run_wait(). Otherwise @run is
 * NULL, and @status is what the prepare or start callback returned, or
 *   DGR_SUPERSEDED, DGR_DROPPED
 *   -ECANCELED  dgr_inbox_cancel() came while it had no run
 *   -ESHUTDOWN  the inbox or its executor is being freed
 *   -ENOMEM     there was no memory to prepare it, or to wait for a retry
 */
typedef void dgr_item_outcome_fn(struct dgr_item *item, struct dgr_run *run, int status, void *arg);

/* Called exactly once for each accepted item, last, when its run and any orphans are gone. Its room
 * in the inbox is free by then. If it had its turn, the key's next item starts after this call. */
typedef void dgr_item_release_fn(struct dgr_item *item, void *arg);

/* An update replaces its key's last waiting item, if that is an update. */
#define DGR_INBOX_COALESCE (1U << 0)
/* Begin in recovery: hold posted items back until dgr_inbox_end_recovery(). */
#define DGR_INBOX_RECOVER (1U << 1)
/* A key's versions only grow, until it is deleted: recovery also drops what is older. */
#define DGR_INBOX_ORDERED (1U << 2)

struct dgr_inbox_opts {
	size_t sz;
	uint32_t capacity; /* the most posted items that are not yet released; 0: 65,536 */
	uint32_t flags;	   /* DGR_INBOX_* */
	dgr_item_prepare_fn *prepare;
	dgr_item_start_fn *start; /* required */
	dgr_item_outcome_fn *outcome;
	dgr_item_release_fn *release;
	void *arg; /* for these four */
};

/**
 * dgr_inbox_new() - Create an inbox, which the caller frees with dgr_inbox_free().
 *
 * The inbox and @executor may be freed in either order. If the executor goes first, every item is
 * released before dgr_executor_free() returns, and the inbox answers -ESHUTDOWN from then on.
 *
 * Return: 0, or -ESHUTDOWN if @executor is being freed.
 */
DGR_API int dgr_inbox_new(struct dgr_executor *executor, const struct dgr_inbox_opts *opts,
			  struct dgr_inbox **out);

/**
 * dgr_inbox_free() - Cancel the items' runs, give up the items that wait, and free the inbox.
 *
 * It waits as dgr_run_wait() does, until every item has been released. From a callback it cannot
 * wait, nor while another thread frees the executor: the releases then follow its return.
 */
DGR_API void dgr_inbox_free(struct dgr_inbox *inbox);

/**
 * dgr_inbox_post() - Queue an item behind the earlier ones for its key. It waits for no room.
 * @key:     any @key_size bytes.
 * @version: the caller's own; only recovery looks at it.
 * @kind:    add, update or delete.
 * @payload: the inbox's from a successful return until the release callback.
 *
 * Return: 0 if accepted. On error no callback fires.
 *   -EAGAIN     the inbox is full; each release makes room
 *   -ESHUTDOWN  it is draining or being freed, or its executor is gone
 */
DGR_API int dgr_inbox_post(struct dgr_inbox *inbox, const void *key, size_t key_size,
			   uint64_t version, enum dgr_item_kind kind, void *payload);

/**
 * dgr_inbox_cancel() - Cancel a key's current item, if it has one: its run, and any retry.
 *
 * It does not wait. The items that wait behind that one, or are posted later, are not affected.
 *
 * Return: 0, or -ESHUTDOWN once the inbox has stopped.
 */
DGR_API int dgr_inbox_cancel(struct dgr_inbox *inbox, const void *key, size_t key_size);

/**
 * dgr_inbox_recover() - In recovery, say that a key exists at @version, and resume it.
 *
 * This makes an item of kind DGR_ITEM_RESUME, which is not held back and needs no room. If it
 * succeeds, the key's last held add or update at @version is dropped, with all that came before it.
 * With DGR_INBOX_ORDERED so is each held item below @version, up to the first delete that is not.
 * What is said first of a key stands: a later resume item for it is dropped.
 *
 * Return: as dgr_inbox_post(), or -EINVAL if the inbox is not in recovery.
 */
DGR_API int dgr_inbox_recover(struct dgr_inbox *inbox, const void *key, size_t key_size,
			      uint64_t version, void *payload);

/**
 * dgr_inbox_terminate() - In recovery, say that a key is gone for good: its held items are dropped.
 *
 * Return: as dgr_inbox_recover().
 */
DGR_API int dgr_inbox_terminate(struct dgr_inbox *inbox, const void *key, size_t key_size);

/**
 * dgr_inbox_end_recovery() - Replay the held items that are still needed, ahead of new ones.
 *
 * It does not wait; a key's items wait for its resume item. Outside recovery it does nothing.
 */
DGR_API int dgr_inbox_end_recovery(struct dgr_inbox *inbox);

/**
 * dgr_inbox_drain() - Refuse further posts, end recovery, and wait until every item is released.
 *
 * It waits as dgr_run_wait() does, for retries too. The inbox must still be freed.
 *
 * Return: 0, or one of these, after which posts are refused all the same:
 *   -EDEADLK    called from a callback
 *   -ENOMEM     call it again
 *   -ESHUTDOWN  the executor was freed first
 */
DGR_API int dgr_inbox_drain(struct dgr_inbox *inbox);

/**
 * dgr_item_run() - Start an item's run, as dgr_run_start() does. The inbox frees the run.
 * @opts: with no data, the run's data is @item. Its done, release and context must be NULL: the
 *        inbox's outcome and release take their place. A resume item's run gets DGR_RUN_RESUME.
 *
 * Thread safety: the item's start callback, once. The outcome may come before that has returned.
 */
DGR_API int dgr_item_run(struct dgr_item *item, const struct dgr_graph *graph,
			 const struct dgr_run_opts *opts);

/**
 * dgr_item_retry() - Start an item again after @delay_ns, unless a newer one for its key comes.
 *
 * The item keeps its room meanwhile. A newer item, also one that already waits, ends the delay at
 * once with the outcome DGR_SUPERSEDED.
 *
 * Thread safety: the item's outcome callback.
 *
 * Return: 0, or -ECANCELED if this outcome is final: it is not that of an attempt, or the
 * key was canceled, or the inbox is being freed.
 */
DGR_API int dgr_item_retry(struct dgr_item *item, uint64_t delay_ns);

#endif
