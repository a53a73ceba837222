/* What the simulated kernel's descriptors name, and what operations do to them. */
#ifndef TESTS_INJECT_STREAM_H
#define TESTS_INJECT_STREAM_H

#include "inject/kernel.h"

#define STREAM_SIZE 48

/* What every stream gives to reads, and requires of writes. */
extern const char stream_text[STREAM_SIZE + 1];

struct stream {
	int fd;
	bool silent;	 /* only a cancel ends a read or a write */
	bool breakable;	 /* it may give -EIO */
	int end;	 /* where its input ends */
	int moved;	 /* so far */
	int in_flight;	 /* operations that the kernel has taken and not yet posted */
	int last_result; /* that the kernel gave */
	int closes;
};

void streams_reset(void);
struct stream *stream_make(void);

/* The kernel's side: take an operation in, then either carry it out or cancel it, then post it. */

/* Return: false if it will never complete by itself. */
bool stream_take(const struct io_uring_sqe *sqe);
int stream_carry_out(const struct io_uring_sqe *sqe);
void stream_post(const struct io_uring_sqe *sqe, int result);

#endif
