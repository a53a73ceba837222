/*
 * A play: a graph written as a short text, whose actions the test directs.
 *
 * The text is chains, separated by spaces. In a chain such as "A>B>C", each link makes the action
 *on its right wait for the one on its left:
 *
 *	>  require      ~  after      ^  on change      ?  on failure
 *	|  wants an event that the left one emits, and that has its name
 *
 * An action succeeds at once, with a change, unless some mention of its name has a mark in front:
 *
 *	!  fails with -EIO
 *	=  succeeds unchanged
 *	@  is held: waits until play_release(), or until it is interrupted
 *	#  is stubborn: waits on the blocking pool until play_release(), whatever happens
 *	+  is a cleanup action; this goes with any other mark
 *
 * Ids follow the order of first mention. The graph stays open until the play starts, so a test can
 * add what the text cannot say.
 */
#ifndef TESTS_SUPPORT_PLAY_H
#define TESTS_SUPPORT_PLAY_H

#include <dagring.h>
#include <stdatomic.h>

#define MAX_PARTS 64

struct part {
	struct play *play;
	char mark;
	atomic_int calls;    /* of its callback, counted once it can be released */
	atomic_int releases; /* from play_release() */
	atomic_int began;    /* by the play's clock; 0 if it has not */
	atomic_int ended;
	atomic_int told_to_stop; /* a stubborn action has seen dgr_task_canceled() */
	struct dgr_token token;
	int64_t result;
	struct dgr_graph *children; /* if the test sets this, the action runs it instead */
};

struct play {
	struct dgr_graph *graph;
	struct dgr_executor *executor;
	struct dgr_run *run;
	struct play *children, *next_child;
	uint64_t earlier_ends; /* the executor's count of actions when the play started */
	atomic_int clock;
	struct part parts[MAX_PARTS];
};

struct play *play_new(const char *text);

/*
 * Add an action that runs @child, which is sealed here and then belongs to @play. Return its id.
 * The child's parts can be awaited and released, but it has no run whose states could be read.
 */
int play_nest(struct play *play, const char *name, struct play *child);

/* Free the play, its children, its graph and its run. Nothing of it may still be running. */
void play_free(struct play *play);

int play_id(const struct play *play, const char *name);
struct part *play_part(struct play *play, const char *name);

/* Seal and start the graph, in place of any earlier run of it. */
void play_start(struct play *play, struct dgr_executor *executor, const struct dgr_run_opts *opts);

/* As play_start(), then wait and return the status. */
int play_run(struct play *play, struct dgr_executor *executor, const struct dgr_run_opts *opts);

/* Wait until an action's callback has been called since it was last released. */
void play_await(struct play *play, const char *name);

void play_await_state(struct play *play, const char *name, enum dgr_state state);

/* Wait until @count actions have ended, and any stop that they bring has taken effect. */
void play_await_ends(struct play *play, int count);

/* As play_await(), then end the held or stubborn action with @result. */
void play_release(struct play *play, const char *name, int64_t result);

int play_state(const struct play *play, const char *name);
int64_t play_result(const struct play *play, const char *name);

/*
 * Every action's state, as "succeeded A B, failed C, blocked D": in the order of enum dgr_state,
 * then of ids. The text lasts until the next call.
 */
const char *play_states(const struct play *play);

#define assert_states(play, want) assert_string_equal(play_states(play), want)

/* Whether both ran, and @first ended before @second began. */
bool play_in_order(struct play *play, const char *first, const char *second);

#endif
