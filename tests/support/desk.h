/*
 * A desk: an inbox whose items, letters, the test directs and whose fates it records.
 *
 * A letter is written as its kind, its key and perhaps a version: "add p1", "update p3@2". The
 * kinds "resume" and "terminate" are recovery's. It succeeds at once, unless marks come first:
 *
 *	!  its run fails
 *	@  its run is held until desk_release(), or until it is canceled
 *	*  a failure asks for a retry, after the desk's retry_ns
 */
#ifndef TESTS_SUPPORT_DESK_H
#define TESTS_SUPPORT_DESK_H

#include <dagring.h>
#include <stdatomic.h>

#define MAX_LETTERS 64

struct letter {
	struct desk *desk;
	bool fails, is_held, retries;
	atomic_int runs;
	atomic_int outcomes;
	atomic_int releases;
	int status;   /* the last outcome's */
	int began;    /* by the desk's clock: its first start, */
	int released; /* and its release */
	struct dgr_token token;
};

struct desk {
	struct dgr_executor *executor;
	struct dgr_inbox *inbox;
	struct dgr_graph *graph;
	uint64_t retry_ns; /* an hour at first */
	atomic_int clock;
	int count;
	struct letter letters[MAX_LETTERS];
};

/* The start, outcome and release callbacks of @opts, which may be NULL, default to the desk's. */
struct desk *desk_new(struct dgr_executor *executor, const struct dgr_inbox_opts *opts);

/* Free the inbox, unless it is NULL, and check that each letter was released once. */
void desk_free(struct desk *desk);

/* Return: the inbox's answer. An accepted letter is the last of the desk's. */
int desk_try(struct desk *desk, const char *text);

/* Send letters that are separated by commas. Return: the last. */
struct letter *desk_send(struct desk *desk, const char *texts);

/* Wait until the letter's run has begun, and then let it succeed. */
void desk_release(struct letter *letter);

/* Every letter's status in the order sent, as a word each. It lasts until the next call. */
const char *desk_fates(const struct desk *desk);

/* Drain the inbox, then compare. */
void assert_fates(struct desk *desk, const char *want);

/* Wait for a letter's first run to begin, for its first outcome, or for its release. */
void await_run(struct letter *letter);
void await_outcome(struct letter *letter);
void await_release(struct letter *letter);

#endif
