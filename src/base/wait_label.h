/*
 * How a kind of wait shows in a list of tasks. It is data and no function, because the list is also
 * made from outside the process. Changing it changes LAYOUT_MAGIC in inspect/layout.h.
 */
#ifndef BASE_WAIT_LABEL_H
#define BASE_WAIT_LABEL_H

#include <stddef.h>
#include <stdint.h>

/* What a label's `object` leads to. */
enum wait_form {
	WAIT_NAMED,	/* the text of a name; if that is empty, its address stands for it */
	WAIT_OPERATION, /* an io_uring_sqe, whose opcode and descriptor make up the label */
	WAIT_POOL,	/* a struct pool */
	WAIT_RUN,	/* a child run */
};

/*
 * A route leads from a task's wait_state to something else. Its first step is an offset in that.
 * Each later one follows the pointer that has been reached, and is an offset in what that points
 * to. A route with no steps, or with a NULL pointer on the way, leads nowhere.
 */
#define ROUTE_STEPS 4
#define STEP_START 1
#define STEP_TO(type, member) (STEP_START + offsetof(type, member))

/* It reads "process make, pid 7": the kind, the name, the unit and the number. */
struct wait_label {
	char kind[24];
	char unit[8];
	uint16_t object[ROUTE_STEPS];
	uint16_t number[ROUTE_STEPS]; /* to an int */
	uint32_t form;
};

/* For a wait whose state begins with its operation. */
#define LABEL_OF_OPERATION                                                                         \
	{                                                                                          \
		.form = WAIT_OPERATION, .object = { STEP_START }                                   \
	}

/* For a wait on a descriptor: the @fd of the @type that its @state has a @pointer to. */
#define LABEL_OF_FD(kind, state, pointer, type, fd)                                                \
	{                                                                                          \
		kind, "fd", .number = { STEP_TO(state, pointer), STEP_TO(type, fd) }               \
	}

#endif
