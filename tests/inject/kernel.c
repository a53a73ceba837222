/*
 * The simulated kernel stands in for liburing's calls into the real one, so all of the library runs
 * as it is. A request is pending until it is due, then done, and is posted only during an entry, as
 * with deferred task work. Time passes whenever the library reads the clock or sleeps.
 */
#include "io/ring.h"

#include "inject/stream.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#define MOST_ENTRIES 16
#define MOST_REQUESTS 4096
#define MOST_CLOCK_READS 2000000
#define FEAT_NO_IOWAIT (1U << 17)
#define NEVER DGR_FOREVER

struct request {
	struct io_uring_sqe sqe;
	uint64_t due_ns;
	int result; /* before it is done, not 0 only if it was canceled */
	unsigned int flags;
};

struct requests {
	int count;
	struct request items[MOST_REQUESTS];
};

int mishaps[MISHAPS];

static struct requests pending, done;
static struct {
	uint64_t random, history, now_ns, alarm_ns;
	int rarity[MISHAPS]; /* 0: never, for this seed */
	int clock_reads;
	bool readable[RING_POLL_ALARM + 1], polled[RING_POLL_ALARM + 1];
	struct io_uring *ring;
	unsigned int sq_head, sq_flags, cq_head, cq_tail;
	struct io_uring_sqe sqes[MOST_ENTRIES];
	struct io_uring_cqe cqes[4 * MOST_ENTRIES];
} kernel;

int choose(int count)
{
	return random_below(&kernel.random, count);
}

bool befalls(enum mishap mishap)
{
	bool happens = kernel.rarity[mishap] && !choose(kernel.rarity[mishap]);

	mishaps[mishap] += happens;
	return happens;
}

void kernel_boot(uint64_t seed)
{
	memset(&kernel, 0, sizeof(kernel));
	kernel.random = ~seed << 32;
	kernel.now_ns = DGR_SECOND;
	kernel.alarm_ns = NEVER;
	pending.count = done.count = 0;
	streams_reset();
	/* With all of them at once, one mishap would often undo the harm of another. */
	for (int mishap = 0; mishap < MISHAPS; mishap++)
		kernel.rarity[mishap] = choose(3) ? 2 << choose(3) : 0;
}

uint64_t kernel_now_ns(void)
{
	return kernel.now_ns;
}

uint64_t kernel_history(void)
{
	return kernel.history;
}

static void record(int64_t fact)
{
	kernel.history = (kernel.history ^ (uint64_t)fact ^ kernel.now_ns << 8) * 0x100000001b3;
}

static void add(struct requests *requests, struct request request)
{
	assert_true(requests->count < MOST_REQUESTS);
	requests->items[requests->count++] = request;
	if (requests == &done)
		kernel.sq_flags |= IORING_SQ_TASKRUN;
}

static struct request take(struct requests *requests, int index)
{
	struct request *item = &requests->items[index], request = *item;

	memmove(item, item + 1, (--requests->count - index) * sizeof(*item));
	return request;
}

static struct request *find(struct requests *requests, uint64_t user_data)
{
	for (int i = 0; i < requests->count; i++)
		if (requests->items[i].sqe.user_data == user_data)
			return &requests->items[i];
	return NULL;
}

static void make_readable(enum ring_poll poll)
{
	kernel.readable[poll] = true;
	if (!kernel.polled[poll])
		return;
	kernel.polled[poll] = !befalls(ENDED_MULTISHOT);
	add(&done, (struct request){ .sqe.user_data = poll,
				     .result = POLLIN,
				     .flags = kernel.polled[poll] ? IORING_CQE_F_MORE : 0 });
}

void kernel_pass_time(uint64_t duration_ns)
{
	kernel.now_ns += duration_ns;
	if (kernel.alarm_ns <= kernel.now_ns) {
		kernel.alarm_ns = NEVER;
		make_readable(RING_POLL_ALARM);
	}
	for (int i = 0; i < pending.count; i++) {
		if (pending.items[i].due_ns > kernel.now_ns)
			continue;

		struct request request = take(&pending, i--);

		request.result = request.result ?: stream_carry_out(&request.sqe);
		add(&done, request);
	}
}

/* From at once to 30 ms on, which is after a cancel has been sent again. */
static uint64_t some_time_ahead(void)
{
	static const int scales[] = { 1, 1, 1000, 20000, 20000, 200000, 30000000 };

	return kernel.now_ns + choose(scales[choose(ARRAY_SIZE(scales))]);
}

static int cancel(uint64_t user_data)
{
	struct request *target = find(&pending, user_data);

	mishaps[CANCEL_TOO_LATE] += !target;
	if (!target || befalls(CANCEL_MISSED))
		return -ENOENT;
	if (target->result)
		return -EALREADY;
	mishaps[CANCEL_HIT]++;
	target->result = choose(4) ? -ECANCELED : -EINTR;
	target->due_ns = some_time_ahead();
	return 0;
}

static void issue(struct io_uring_sqe sqe)
{
	record(sqe.opcode);
	if (sqe.opcode == IORING_OP_ASYNC_CANCEL) {
		add(&done, (struct request){ sqe, .result = cancel(sqe.addr) });
	} else if (sqe.user_data == RING_POLL_WAKE || sqe.user_data == RING_POLL_ALARM) {
		assert_false(kernel.polled[sqe.user_data]);
		kernel.polled[sqe.user_data] = true;
		if (kernel.readable[sqe.user_data])
			make_readable((enum ring_poll)sqe.user_data);
	} else {
		assert_false(sqe.user_data &&
			     (find(&pending, sqe.user_data) || find(&done, sqe.user_data)));
		add(&pending, (struct request){ sqe, .due_ns = stream_take(&sqe) ? some_time_ahead()
										 : NEVER });
	}
}

static void post_completions(void)
{
	const struct io_uring_cq *cq = &kernel.ring->cq;

	kernel_pass_time(0);
	/* An entry that finds no work leaves the flag as it is. */
	if (done.count)
		kernel.sq_flags = befalls(STALE_FLAG) ? IORING_SQ_TASKRUN : 0;
	while (done.count && kernel.cq_tail - kernel.cq_head < cq->ring_entries) {
		int index =
			done.count > 1 && befalls(REORDERED_COMPLETION) ? choose(done.count) : 0;
		struct request request = take(&done, index);
		struct io_uring_cqe *cqe = &cq->cqes[kernel.cq_tail++ & cq->ring_mask];

		cqe->user_data = request.sqe.user_data;
		cqe->res = request.result;
		cqe->flags = request.flags;
		stream_post(&request.sqe, request.result);
		record(request.result);
	}
	if (done.count) {
		kernel.sq_flags |= IORING_SQ_CQ_OVERFLOW;
		mishaps[FULL_COMPLETION_QUEUE]++;
	}
}

static int submit(bool get_events)
{
	static const int refusals[] = { -EINTR, -EAGAIN, -EBUSY, -ENOMEM };
	const struct io_uring_sq *sq = &kernel.ring->sq;
	int offered = (int)(sq->sqe_tail - kernel.sq_head);

	if (befalls(REFUSED_ENTRY))
		return refusals[choose(ARRAY_SIZE(refusals))];

	int taken = offered > 1 && befalls(SHORT_SUBMISSION) ? 1 + choose(offered - 1) : offered;

	for (int i = 0; i < taken; i++)
		issue(sq->sqes[kernel.sq_head++ & sq->ring_mask]);
	if (get_events && taken == offered)
		post_completions();
	return taken;
}

static bool ring_is_readable(void)
{
	return done.count || kernel.cq_tail != kernel.cq_head;
}

/* Until the next request is due, or the alarm is. */
static void sleep_a_while(void)
{
	uint64_t until_ns = kernel.alarm_ns;

	for (int i = 0; i < pending.count; i++)
		until_ns = MIN(until_ns, pending.items[i].due_ns);
	if (until_ns == NEVER)
		fail_msg("asleep for ever, with %d requests in the kernel", pending.count);
	kernel_pass_time(MAX(until_ns, kernel.now_ns) - kernel.now_ns);
}

static void sleep_in_poll(void)
{
	while (!ring_is_readable() && !kernel.readable[RING_POLL_WAKE] &&
	       !kernel.readable[RING_POLL_ALARM])
		sleep_a_while();
}

static uint64_t ns_of(int64_t seconds, int64_t ns)
{
	return (uint64_t)seconds * DGR_SECOND + (uint64_t)ns;
}

void kernel_pump(struct dgr_executor *executor)
{
	assert_true(dgr_executor_fd(executor) >= 0);
	sleep_in_poll();
	assert_true(dgr_executor_step(executor, choose(4)) >= 0);
}

/* What the library calls. */

int __wrap_io_uring_queue_init_params(unsigned int entries, struct io_uring *ring,
				      struct io_uring_params *params)
{
	assert_true(entries <= MOST_ENTRIES && params->cq_entries <= ARRAY_SIZE(kernel.cqes));
	params->features = choose(2) ? FEAT_NO_IOWAIT : 0;
	*(kernel.ring = ring) = (struct io_uring){
		.sq = { .khead = &kernel.sq_head,
			.kflags = &kernel.sq_flags,
			.sqes = kernel.sqes,
			.ring_entries = entries,
			.ring_mask = entries - 1 },
		.cq = { .khead = &kernel.cq_head,
			.ktail = &kernel.cq_tail,
			.cqes = kernel.cqes,
			.ring_entries = params->cq_entries,
			.ring_mask = params->cq_entries - 1 },
		.ring_fd = -1,
	};
	return 0;
}

/* The library's own entries name no memory, and may be left. */
void __wrap_io_uring_queue_exit(struct io_uring *ring)
{
	for (int i = 0; i < pending.count; i++)
		assert_true(pending.items[i].sqe.user_data <= RING_POLL_ALARM);
	for (int i = 0; i < done.count; i++)
		assert_true(done.items[i].sqe.user_data <= RING_POLL_ALARM);
	for (unsigned int i = kernel.sq_head; i != ring->sq.sqe_tail; i++)
		assert_true(kernel.sqes[i & ring->sq.ring_mask].user_data <= RING_POLL_ALARM);
	for (unsigned int i = kernel.cq_head; i != kernel.cq_tail; i++)
		assert_true(kernel.cqes[i & ring->cq.ring_mask].user_data <= RING_POLL_ALARM);
}

int __wrap_io_uring_submit(struct io_uring *ring)
{
	(void)ring;
	return submit(false);
}

int __wrap_io_uring_submit_and_get_events(struct io_uring *ring)
{
	(void)ring;
	return submit(true);
}

int __wrap_io_uring_enter2(unsigned int fd, unsigned int count, unsigned int least,
			   unsigned int flags, const struct io_uring_getevents_arg *arg,
			   size_t size)
{
	(void)fd, (void)flags, (void)size;
	assert_true(count == 0 && least == 1 && !arg);
	if (befalls(INTERRUPTED_SLEEP))
		return -EINTR;
	while (!ring_is_readable())
		sleep_a_while();
	post_completions();
	return 0;
}

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		 const sigset_t *mask)
{
	(void)count, (void)mask;
	assert_null(timeout);
	if (befalls(INTERRUPTED_SLEEP)) {
		errno = EINTR;
		return -1;
	}
	sleep_in_poll();
	fds[0].revents = kernel.readable[RING_POLL_WAKE] ? POLLIN : 0;
	return 1;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (++kernel.clock_reads > MOST_CLOCK_READS)
		fail_msg("spinning for ever, with %d requests in the kernel", pending.count);
	kernel_pass_time(choose(choose(16) ? 300 : 30000));

	uint64_t ns = kernel.now_ns - (clock == CLOCK_MONOTONIC ? 0 : kernel.now_ns % (4 * DGR_MS));

	*now = (struct timespec){ (time_t)(ns / DGR_SECOND), (long)(ns % DGR_SECOND) };
	return 0;
}

int __wrap_clock_getres(clockid_t clock, struct timespec *tick)
{
	(void)clock;
	*tick = (struct timespec){ .tv_nsec = 4 * DGR_MS };
	return 0;
}

int __wrap_timerfd_settime(int fd, int flags, const struct itimerspec *alarm,
			   struct itimerspec *old)
{
	(void)fd, (void)flags, (void)old;
	kernel.alarm_ns = ns_of(alarm->it_value.tv_sec, alarm->it_value.tv_nsec) ?: NEVER;
	kernel.readable[RING_POLL_ALARM] = false;
	return 0;
}

int __wrap_eventfd_write(int fd, eventfd_t value)
{
	(void)fd, (void)value;
	make_readable(RING_POLL_WAKE);
	return 0;
}

int __wrap_eventfd_read(int fd, eventfd_t *value)
{
	(void)fd;
	*value = kernel.readable[RING_POLL_WAKE];
	kernel.readable[RING_POLL_WAKE] = false;
	return 0;
}

/* These have nothing to do here, whatever their arguments. */
#define SUCCEEDS(name)                                                                             \
	int __wrap_##name(void)                                                                    \
	{                                                                                          \
		return 0;                                                                          \
	}

SUCCEEDS(io_uring_register)
SUCCEEDS(io_uring_register_iowq_max_workers)
SUCCEEDS(io_uring_register_iowq_aff)
SUCCEEDS(io_uring_unregister_iowq_aff)
SUCCEEDS(epoll_ctl)
SUCCEEDS(epoll_wait)
