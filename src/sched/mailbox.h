/*
 * A lock-free list of jobs. Any thread posts, and a taker takes them all, so no link is ever read
 * while another thread may reuse it.
 *
 * A post releases the job to the acquire in mailbox_take(). It is also sequentially consistent,
 * like mailbox_has_mail(), as one half of the protocol in idle.c.
 */
#ifndef SCHED_MAILBOX_H
#define SCHED_MAILBOX_H

#include "base/util.h"

struct worker;

/* Something for a worker to do. It may be in one mailbox, or many times in ready queues. */
struct job {
	void (*run)(struct worker *worker, struct job *job, uint32_t arg);
	struct job *next;
	bool urgent;
	_Atomic bool travels; /* its work may be on more than one worker; a theft sets this */
};

struct mailbox {
	_Atomic(struct job *) newest;
};

static inline void mailbox_post(struct mailbox *mailbox, struct job *job)
{
	struct job *newest = NULL;

	do
		job->next = newest;
	while (!compare_exchange(&mailbox->newest, &newest, job, seq_cst, relaxed));
}

static inline bool mailbox_has_mail(const struct mailbox *mailbox)
{
	return load(&mailbox->newest, seq_cst);
}

/* Every job, oldest first. */
static inline struct job *mailbox_take(struct mailbox *mailbox)
{
	struct job *oldest = NULL;

	if (!mailbox_has_mail(mailbox))
		return NULL;
	for (struct job *job = exchange(&mailbox->newest, NULL, acquire), *older; job;
	     job = older) {
		older = job->next;
		job->next = oldest;
		oldest = job;
	}
	return oldest;
}

#endif
