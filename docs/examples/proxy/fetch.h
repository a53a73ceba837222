/* The action that puts a request to one backend. */
#ifndef FETCH_H
#define FETCH_H

#include "server.h"

#define MAX_IDLE 256

struct backend {
	struct addrinfo *address;
	int idle[MAX_IDLE]; /* connections that are kept for later requests */
	int idle_count;
};

/* Whether the request changes nothing, so that it may be sent more than once. */
bool is_repeatable(const struct exchange *exchange);

/* Takes a backend as its argument. The first fetch to be answered sets the exchange's reply, and
 * emits "answered". */
dgr_action_fn fetch;

void backend_fini(struct backend *backend);

#endif
