/*
 * A channel: a bounded queue of small items, between tasks of any run and threads of your own.
 *
 * Items are copied, and come out in the order in which they went in. Senders and receivers that
 * wait are each served in the order of their arrival. A send or a receive either takes effect and
 * says so, or gives an error and has no effect, even if it races with a cancel or a timeout.
 *
 * Thread safety: any thread, callbacks included, until the channel is freed.
 */
#ifndef DAGRING_CHANNEL_H
#define DAGRING_CHANNEL_H

#include <dagring/base.h>

/* Send a pointer to anything larger. */
#define DGR_MAX_ITEM_SIZE 64
#define DGR_MAX_CHANNEL_NAME 63

struct dgr_channel;

/**
 * dgr_channel_new() - Create a channel, which the caller frees with dgr_channel_free().
 * @item_size: from 1 to DGR_MAX_ITEM_SIZE.
 * @capacity:  how many items it holds. With 0, a sender waits for a receiver.
 *
 * The channel may outlast @executor.
 */
DGR_API int dgr_channel_new(struct dgr_executor *executor, size_t item_size, size_t capacity,
			    struct dgr_channel **out);

/**
 * dgr_channel_set_name() - Name a channel in lists of tasks, which otherwise show its address.
 *
 * Return: 0, or -ENAMETOOLONG if @name has more than DGR_MAX_CHANNEL_NAME bytes.
 */
DGR_API int dgr_channel_set_name(struct dgr_channel *channel, const char *name);

/**
 * dgr_channel_close() - Refuse more items. Closing again does nothing.
 *
 * Senders get -EPIPE, those that wait too, and their items are not sent. Receivers get what the
 * channel holds, and then 0.
 */
DGR_API void dgr_channel_close(struct dgr_channel *channel);

/**
 * dgr_channel_free() - Close a channel, and give it up. Those that already wait on it are safe.
 *
 * Items that it holds are dropped. If they own anything, close it and receive them first.
 */
DGR_API void dgr_channel_free(struct dgr_channel *channel);

/**
 * dgr_channel_send() - Send a copy of @item, blocking the thread while the channel is full.
 * @timeout_ns: 0 never blocks, and is the only value that a callback may give. Or DGR_FOREVER.
 *              The owner of an embedded executor does none of its work while it blocks here.
 *
 * Return: 0, or
 *   -EAGAIN     there is no room, and @timeout_ns is 0
 *   -ETIMEDOUT  none came in time
 *   -EPIPE      the channel is closed
 *   -EDEADLK    a callback gave a timeout; or see dgr_task_blocking()
 */
DGR_API int dgr_channel_send(struct dgr_channel *channel, const void *item, uint64_t timeout_ns);

/**
 * dgr_channel_receive() - Take what is there, up to @most items, blocking the thread for the first.
 * @timeout_ns: as for dgr_channel_send().
 *
 * Return: how many were written to @items; 0 if the channel is closed and empty; or -EAGAIN,
 * -ETIMEDOUT or -EDEADLK, as from dgr_channel_send().
 */
DGR_API int64_t dgr_channel_receive(struct dgr_channel *channel, void *items, size_t most,
				    uint64_t timeout_ns);

/**
 * dgr_task_channel_send() - Wait until the channel has taken @item, which is copied at once.
 *
 * The completion is 0, or -EPIPE if the channel is closed. After any error the item was not sent.
 *
 * Thread safety: the task's own callback or continuation, while that runs.
 */
DGR_API int64_t dgr_task_channel_send(struct dgr_task *task, struct dgr_channel *channel,
				      const void *item);

/**
 * dgr_task_channel_receive() - Wait for an item, and take all that is there, up to @most.
 * @items: must last until the completion, and so must not be on the stack.
 *
 * The completion is how many were written to @items, or 0 if the channel is closed and empty.
 *
 * Thread safety: the task's own callback or continuation, while that runs.
 */
DGR_API int64_t dgr_task_channel_receive(struct dgr_task *task, struct dgr_channel *channel,
					 void *items, size_t most);

#endif
