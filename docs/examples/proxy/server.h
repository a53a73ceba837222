/* A small HTTP server: a subtask for each connection, and one of its own for each request. */
#ifndef SERVER_H
#define SERVER_H

#include "http.h"

#include <stdatomic.h>

struct server {
	struct dgr_address address;
	dgr_action_fn *handler; /* gets an exchange, and must call exchange_end() */
	void *data;		/* the handler's */
	uint32_t workers;
	uint64_t deadline_ns; /* for a handler; 0: none */
	uint64_t idle_ns;  /* for a client to begin a request, to finish it, or to take a reply */
	uint64_t grace_ns; /* for the requests in progress at a signal */
	uint64_t most_requests; /* in progress at once; more get a 503 */
	uint64_t most_clients;	/* serve() sets it, but not for the monitor */
	struct server *monitor; /* another to serve on the same executor, or NULL */
	struct dgr_executor *executor;
	_Atomic uint64_t requests;
	int fd;
};

#define SERVER_DEFAULTS .idle_ns = 60 * DGR_SECOND, .most_requests = 4096

/* A connection, and its present request. */
struct exchange {
	struct server *server;
	struct dgr_net_stream *client;
	struct message request; /* a handler gets a copy of the data, until exchange_end() */
	uint64_t request_end_ns;
	int64_t awaited; /* the completion of the wait for the next request */
	atomic_bool answered;
	bool last; /* close the connection after this reply */
};

/* Queues @reply, unless the request has been answered. Any of the handler's subtasks may call it.
 */
void exchange_answer(struct exchange *exchange, const void *reply, size_t size, bool keep_alive);
/* Once those have ended. If none has answered, the reply is @status with @text. Returns 0. */
int exchange_end(struct exchange *exchange, enum http_status status, const char *text);

/* Serves until SIGINT or SIGTERM, and then drains. Exits if it cannot serve. */
void serve(struct server *server);

/* A handler that answers /metrics and /tasks. */
dgr_action_fn monitor;

/* For start-up, where an error ends the program with a message. */
int must(int result, const char *what);
uint64_t parse_number(const char *text);
/* Takes what dgr_address_parse() does, or "NAME:PORT". */
struct dgr_address parse_address(const char *text);

#endif
