/*
 * Running the proxy example over loopback. The test plays the client and both backends, so a slow
 * backend is one that it has not yet let answer, and nothing depends on speed.
 */
#ifndef TESTS_EXAMPLES_PROXY_RIG_H
#define TESTS_EXAMPLES_PROXY_RIG_H

#include "support/test.h"

#include <poll.h>
#include <signal.h>

#define NEVER "3600000"
#define GET "GET /thing HTTP/1.1\r\nHost: test\r\n\r\n"
#define POST "POST /thing HTTP/1.1\r\nContent-Length: 4\r\n\r\nbody"
#define OK(word) "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n" word

enum { PRIMARY, BACKUP };

struct server {
	pid_t pid;
	char port[8];
	char monitor_port[8];
};

extern struct rig {
	int listeners[2];
	char ports[2][8];
	const char *workers, *option; /* for the proxy's command line */
	struct server proxy;
	int client;
	int sockets[64], socket_count;
} rig;

int connect_to(const struct server *server);
void server_start(struct server *server, const char *const *argv);
/* Under a sanitizer, a leak shows in the status. */
void server_stop(struct server *server);
void proxy_start(const char *hedge_ms, const char *deadline_ms);
int set_up(void **state);
int tear_down(void **state);
void say(int fd, const char *text);
void hear(int fd, const char *text);
/* Reads the head of a response that the proxy, or the backend program, made itself. */
void hear_status(int fd, const char *status);
void hear_end(int fd);
/* Takes the proxy's next connection to @backend, on which it must send @request. */
int asked(int backend, const char *request);
void assert_not_asked(int backend);
void relay(int backend_fd, const char *response);
/* Starts the proxy and sends @request. Returns the primary's end of the connection. */
int begin(const char *hedge_ms, const char *request);

#define with_workers(test, option)                                                                 \
	((struct CMUnitTest){ #test " " option, test, set_up, tear_down, option })
#define proxy_test(test) with_workers(test, "-t1"), with_workers(test, "-t3")

#endif
