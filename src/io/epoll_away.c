/*
 * Operations that another thread may end: those on a helper thread, and timeouts, since any worker
 * may fire a timer. They come back through a stack, and raise the worker's flag.
 */
#include "base/clock.h"
#include "io/epoll.h"

static void give_back(struct away *away, int result)
{
	struct reactor *reactor = away->call.reactor;

	away->result = result;
	stack_push(&reactor->returned, &away->link);
	/* Sequentially consistent: take_returned() lowers the flag, and then takes the stack. */
	if (!exchange(&reactor->flag, 1, seq_cst))
		io_wake(reactor->io);
}

static void try_on_helper(struct blocking_job *job)
{
	struct away *away = container_of(job, struct away, job);

	away->call.on_helper = true;

	int result = call_try(&away->call);

	if (times_of(away->call.op))
		away->ended_ns = clock_now();
	give_back(away, result);
}

static void fire(struct timer *timer, struct io *io)
{
	(void)io;
	give_back(container_of(timer, struct away, timer), -ETIME);
}

static uint64_t deadline_of(const struct __kernel_timespec *time, uint32_t flags)
{
	uint64_t ns = (uint64_t)time->tv_sec >= DGR_FOREVER / DGR_SECOND
			      ? DGR_FOREVER
			      : add_saturating((uint64_t)time->tv_sec * DGR_SECOND,
					       (uint64_t)time->tv_nsec);

	clockid_t clock = flags & IORING_TIMEOUT_REALTIME   ? CLOCK_REALTIME
			  : flags & IORING_TIMEOUT_BOOTTIME ? CLOCK_BOOTTIME
							    : CLOCK_MONOTONIC;

	return clock_after(flags & IORING_TIMEOUT_ABS ? subtract_saturating(ns, clock_read(clock))
						      : ns);
}

static int start_timer(struct away *away)
{
	const struct call *call = &away->call;
	const struct __kernel_timespec *time = (void *)(uintptr_t)call->sqe->addr;
	uint32_t flags = call->sqe->timeout_flags;

	if (call->sqe->len != 1 || (flags & IORING_TIMEOUT_CLOCK_MASK) == IORING_TIMEOUT_CLOCK_MASK)
		return -EINVAL;
	if (!time)
		return -EFAULT;
	if (time->tv_sec < 0 || time->tv_nsec < 0)
		return -EINVAL;
	away->timer = (struct timer){ .fire = fire };
	away->ended_ns = deadline_of(time, flags);
	io_add_timer(call->reactor->io, &away->timer, away->ended_ns);
	return 0;
}

int away_send(const struct call *call)
{
	struct away *away = call->op->away = malloc(sizeof(*away));

	if (!away)
		return -ENOMEM;
	*away = (struct away){ .call = *call, .job.run = try_on_helper };

	int err = call->sqe->opcode == IORING_OP_TIMEOUT
			  ? start_timer(away)
			  : blocking_submit(&call->reactor->helpers, &away->job);

	if (err)
		free(away);
	return err;
}

bool away_withdraw(struct io *io, struct io_op *op)
{
	bool withdrawn = op->sqe.opcode == IORING_OP_TIMEOUT
				 ? timers_cancel(&io->timers, &op->away->timer)
				 : blocking_withdraw(&reactor_of(io)->helpers, &op->away->job);

	if (withdrawn)
		free(op->away);
	return withdrawn;
}
