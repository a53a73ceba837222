/*
 * The scatter row's hand-written ring: multishot receives, sends that post no completion, and one
 * system call a round. Calls have one timeout, so the oldest request's deadline is the next.
 */
#include "reads.h"
#include "scatter.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

static void provide(struct receiver *receiver, unsigned id)
{
	io_uring_buf_ring_add(receiver->provided, receiver->buffers[id],
			      sizeof(receiver->buffers[id]), (unsigned short)id,
			      RECEIVER_BUFFERS - 1, 0);
	io_uring_buf_ring_advance(receiver->provided, 1);
}

void receiver_init(struct receiver *receiver)
{
	size_t size = RECEIVER_BUFFERS * sizeof(struct io_uring_buf);
	struct io_uring_buf_reg request = { .ring_entries = RECEIVER_BUFFERS };

	fast_ring_init(&receiver->ring, 2 * RECEIVER_BUFFERS);
	must(-posix_memalign((void **)&receiver->provided, (size_t)getpagesize(), size));
	request.ring_addr = (uintptr_t)memset(receiver->provided, 0, size);
	must(io_uring_register_buf_ring(&receiver->ring, &request, 0));
	for (unsigned id = 0; id < RECEIVER_BUFFERS; id++)
		provide(receiver, id);
}

void receiver_add(struct receiver *receiver, int fd, int tag)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&receiver->ring);

	io_uring_prep_recv_multishot(sqe, fd, NULL, 0, 0);
	sqe->flags = IOSQE_BUFFER_SELECT;
	sqe->buf_group = 0;
	sqe->user_data = (uint64_t)fd << 32 | (uint32_t)tag;
}

void receiver_send(struct receiver *receiver, int fd, const struct message *messages, int count)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&receiver->ring);

	io_uring_prep_send(sqe, fd, messages, (size_t)count * sizeof(*messages), MSG_WAITALL);
	sqe->flags = IOSQE_CQE_SKIP_SUCCESS;
	sqe->user_data = 0;
}

void receiver_turn(struct receiver *receiver, uint64_t timeout_ns, receiver_fn *fn)
{
	struct __kernel_timespec limit = { (long long)(timeout_ns / DGR_SECOND),
					   (long long)(timeout_ns % DGR_SECOND) };
	struct io_uring_cqe *cqe;
	unsigned head, seen = 0;

	/* They fail only when the time is up, or the process is frozen in them. */
	if (timeout_ns)
		io_uring_submit_and_wait_timeout(&receiver->ring, &cqe, 1, &limit, NULL);
	else
		io_uring_submit_and_get_events(&receiver->ring);
	io_uring_for_each_cqe(&receiver->ring, head, cqe)
	{
		unsigned id = cqe->flags >> IORING_CQE_BUFFER_SHIFT;
		int tag = (int)(uint32_t)cqe->user_data;

		if (must(cqe->res) % (int)sizeof(struct message))
			bench_fail("a message came in parts");
		fn(tag, receiver->buffers[id], cqe->res / (int)sizeof(struct message));
		if (cqe->flags & IORING_CQE_F_BUFFER)
			provide(receiver, id);
		if (cqe->res && !(cqe->flags & IORING_CQE_F_MORE))
			receiver_add(receiver, (int)(cqe->user_data >> 32), tag);
		seen++;
	}
	io_uring_cq_advance(&receiver->ring, seen);
}

struct request {
	struct message call, reply;
	uint64_t deadline_ns;
	int awaited;
	TAILQ_ENTRY(request) link;
};

static struct receiver receiver;
static const struct sockets *sockets;
static struct request requests[CONNECTIONS];
static TAILQ_HEAD(, request) by_deadline = TAILQ_HEAD_INITIALIZER(by_deadline);
static uint64_t round_ns;
static int open_count;

/* On shared connections: who made each call, and how many each backend has answered. */
static struct request *callers[CONNECTIONS];
static unsigned called, answered[BACKENDS];
static struct message gathered[CONNECTIONS];
static int gathered_count;
static bool gathers;

static void begin(int client, const struct message *message)
{
	struct request *request = &requests[client];

	request->call = *message;
	request->reply.sequence = 0;
	request->awaited = BACKENDS;
	request->deadline_ns = round_ns + CALL_TIMEOUT_NS;
	TAILQ_INSERT_TAIL(&by_deadline, request, link);
	callers[called++ % CONNECTIONS] = request;
	if (gathers)
		gathered[gathered_count++] = *message;
	for (int i = 0; i < BACKENDS && !gathers; i++)
		receiver_send(&receiver, sockets->backends[sockets->shared ? 0 : client][i],
			      &request->call, 1);
}

/* A client's tag is its number, and the backends' follow. */
static void received(int tag, struct message *messages, int count)
{
	int backend = tag - CONNECTIONS;

	if (backend < 0 && count)
		begin(tag, messages);
	else if (backend < 0)
		open_count--;
	for (int i = 0; i < count && backend >= 0; i++) {
		struct request *request = sockets->shared
						  ? callers[answered[backend]++ % CONNECTIONS]
						  : &requests[backend / BACKENDS];

		request->reply.sequence += messages[i].sequence;
		if (--request->awaited)
			continue;
		TAILQ_REMOVE(&by_deadline, request, link);
		receiver_send(&receiver, sockets->clients[request - requests], &request->reply, 1);
	}
}

static void serve(const struct sockets *given)
{
	sockets = given;
	receiver_init(&receiver);
	for (int i = 0; i < CONNECTIONS; i++)
		receiver_add(&receiver, sockets->clients[i], i);
	for (int i = 0; i < (sockets->shared ? 1 : CONNECTIONS) * BACKENDS; i++)
		receiver_add(&receiver, sockets->backends[i / BACKENDS][i % BACKENDS],
			     CONNECTIONS + i);
	for (open_count = CONNECTIONS; open_count;) {
		const struct request *oldest = TAILQ_FIRST(&by_deadline);

		round_ns = now_ns();
		if (oldest && oldest->deadline_ns <= round_ns)
			bench_fail("a call timed out");
		gathered_count = 0;
		receiver_turn(&receiver, oldest ? oldest->deadline_ns - round_ns : DGR_SECOND,
			      received);
		for (int i = 0; i < BACKENDS && gathered_count; i++)
			receiver_send(&receiver, sockets->backends[0][i], gathered, gathered_count);
	}
}

static void serve_gathering(const struct sockets *given)
{
	gathers = true;
	serve(given);
}

const struct gateway ring_gateway = { serve };
const struct gateway ring_gathering_gateway = { serve_gathering };
