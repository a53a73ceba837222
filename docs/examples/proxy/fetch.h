/* Putting a request to one backend, over connections that are kept for later requests. */
#ifndef FETCH_H
#define FETCH_H

#include "server.h"

struct backend {
	const char *name;
	struct dgr_address address;
	struct pool *pools; /* of idle connections, one for each worker */
	uint32_t pool_count;
};

void backend_init(struct backend *backend, const char *name, const char *address, uint32_t workers);
void backend_fini(struct backend *backend);

/* Whether the request changes nothing, so that it may be sent more than once. */
bool is_repeatable(const struct exchange *exchange);

/* Spawns a subtask that answers @exchange with the backend's response, and keeps its result. */
int fetch(struct dgr_task *task, struct exchange *exchange, struct backend *backend);

#endif
