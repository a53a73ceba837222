/* The work of the network row: a server answers fixed-size requests on connected sockets. */
#ifndef BENCH_NETWORK_H
#define BENCH_NETWORK_H

#include "bench.h"

enum { CONNECTIONS = 64 };

struct message {
	uint64_t sequence;
	char padding[56];
};

static inline void answer(struct message *message)
{
	message->sequence++;
}

/* Make TCP connections over loopback, with TCP_NODELAY, and give both ends of each. */
void connect_pairs(int *near, int *far, int count);

/* The CPU time of all threads but the caller's. */
static inline uint64_t others_cpu_ns(void)
{
	return process_cpu_ns() - thread_cpu_ns();
}

/* Serve on the calling thread, or on one that it starts, until every connection has ended. */
struct server {
	void (*serve)(const int sockets[CONNECTIONS]);
};

extern const struct server dagring_server, dagring_spinning_server, dagring_embedded_server,
	ring_server;
extern const struct server libuv_server OPTIONAL;

#endif
