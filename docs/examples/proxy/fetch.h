/* Putting a request to one backend, over connections that are kept for later requests. */
#ifndef FETCH_H
#define FETCH_H

#include "server.h"

#include <pthread.h>

#define MAX_IDLE 1024

struct backend {
	const char *name;
	struct dgr_address address;
	pthread_mutex_t lock;
	int idle_count;
	struct dgr_net_stream *idle[MAX_IDLE];
};

/* Returns a connection that no request is using, or NULL. */
struct dgr_net_stream *take_idle(struct backend *backend);

/* Whether the request changes nothing, so that it may be sent more than once. */
bool is_repeatable(const struct exchange *exchange);

/* Spawns a subtask that answers @exchange with the backend's response, and keeps its result. */
int fetch(struct dgr_task *task, struct exchange *exchange, struct backend *backend);

#endif
