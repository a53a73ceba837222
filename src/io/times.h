/*
 * Timing an operation for a tracer. The kernel's tracepoints show a ring's operations, but the
 * epoll back end must time its own. It has no other use for an entry's user_data, so that points to
 * where the times go. In an operation that is not timed, it points to the operation.
 */
#ifndef IO_TIMES_H
#define IO_TIMES_H

#include "base/probe_record.h"
#include "io/io.h"

/* Call it after io_submit(). @times must last until the completion. */
static inline void io_time(const struct io *io, struct io_op *op, struct probe_io *times)
{
	if (backend_is_epoll(io->choice))
		op->sqe.user_data = (uintptr_t)times;
}

static inline struct probe_io *times_of(const struct io_op *op)
{
	return op->sqe.user_data == (uintptr_t)op ? NULL : (void *)(uintptr_t)op->sqe.user_data;
}

static inline void times_begin(struct probe_io *times, uint64_t now_ns)
{
	times->latest_ns = now_ns;
	times->began_ns += now_ns;
}

/* Leave out the time from @from_ns, or from the operation's start if that is later. */
static inline void times_pause(struct probe_io *times, uint64_t from_ns, uint64_t to_ns)
{
	times->latest_ns += subtract_saturating(to_ns, MAX(from_ns, times->latest_ns));
}

static inline void times_end(struct probe_io *times, uint8_t opcode, uint64_t ended_ns)
{
	uint64_t took_ns = subtract_saturating(ended_ns, times->latest_ns);

	times->spent_ns += took_ns;
	times->operations++;
	if (took_ns >= times->slowest_ns) {
		times->slowest_ns = took_ns;
		times->slowest_opcode = opcode;
	}
}

#endif
