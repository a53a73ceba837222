/* A small HTTP server in its own epoll loop, which answers each request with a graph's run. */
#ifndef SERVER_H
#define SERVER_H

#include "http.h"

#include <dagring.h>
#include <netdb.h>

/* The data of a run. An action takes the request and leaves a whole response in `reply`. */
struct exchange {
	struct message request;
	struct buffer reply; /* left empty, it becomes a 502, or a 504 past the deadline */
	bool last;	     /* close the connection after this reply */
};

/* Makes a plain-text reply. Returns 0 or -ENOMEM. */
int exchange_reply(struct exchange *exchange, enum http_status status, const char *text);

/* Serves until SIGINT or SIGTERM, and exits if it cannot. A @deadline_ns of 0 means none. */
void serve(const char *address, const struct dgr_graph *graph, uint64_t deadline_ns);

/* For start-up, where an error ends the program with a message. */
int must(int result, const char *what);
uint64_t parse_number(const char *text);
/* Takes "HOST:PORT", "[IPV6]:PORT", or "PORT" on loopback. Free it with freeaddrinfo(). */
struct addrinfo *parse_address(const char *text);

#endif
