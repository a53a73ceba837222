/* The suite runs on whichever back end an executor gets, so DAGRING_BACKEND picks it. */
#ifndef TESTS_SUPPORT_BACKENDS_H
#define TESTS_SUPPORT_BACKENDS_H

#include <stdbool.h>

bool uses_io_uring(void);

/* Skip the test, and have scripts/run-tests show why. */
#define skip_because(reason) (print_message("Skipped: %s\n", reason), skip())

/* Skip a test of something that only io_uring has. */
void need_io_uring(void);

/* Call @fn with each struct io_op that is submitted. The link must wrap these two functions. */
#define WATCH_SUBMISSIONS(fn) WRAP_SUBMIT(ring_submit, fn) WRAP_SUBMIT(reactor_submit, fn)
#define WRAP_SUBMIT(name, fn)                                                                      \
	void __real_##name(struct io *io, struct io_op *op);                                       \
	void __wrap_##name(struct io *io, struct io_op *op)                                        \
	{                                                                                          \
		fn(op);                                                                            \
		__real_##name(io, op);                                                             \
	}

#endif
