/* The work of the scatter row: a gateway answers each request with the sum of four calls. */
#ifndef BENCH_SCATTER_H
#define BENCH_SCATTER_H

#include "network.h"

enum { BACKENDS = 4 };

#define CALL_TIMEOUT_NS (10 * DGR_SECOND)

/* Connected sockets. Clients that share their backends have only backends[0], and pipeline. */
struct sockets {
	int clients[CONNECTIONS];
	int backends[CONNECTIONS][BACKENDS];
	bool shared;
};

/* Serve on the calling thread, or on one that it starts, until every client has hung up. */
struct gateway {
	void (*serve)(const struct sockets *sockets);
};

extern const struct gateway dagring_gateway, dagring_subtask_gateway, ring_gateway,
	ring_gathering_gateway;
extern const struct gateway libuv_gateway OPTIONAL;

/* A ring that receives whole messages by multishot: for the load, and the hand-written gateway. */

enum { RECEIVER_BUFFERS = 512 };

struct receiver {
	struct io_uring ring;
	struct io_uring_buf_ring *provided;
	struct message buffers[RECEIVER_BUFFERS][CONNECTIONS];
};

/* @count is 0 at the end. The messages last until the call returns. */
typedef void receiver_fn(int tag, struct message *messages, int count);

void receiver_init(struct receiver *receiver);
void receiver_add(struct receiver *receiver, int fd, int tag);
/* The messages must last until the next call of receiver_turn(). */
void receiver_send(struct receiver *receiver, int fd, const struct message *messages, int count);
/* Submit, wait for up to @timeout_ns, and pass on all that has come. */
void receiver_turn(struct receiver *receiver, uint64_t timeout_ns, receiver_fn *fn);

#endif
