/*
 * Streams whose peer is the test itself, over loopback. The calls on the peer's socket step an
 * embedded executor while they wait, so one test serves for every mode.
 */
#ifndef TESTS_SUPPORT_SOCKETS_H
#define TESTS_SUPPORT_SOCKETS_H

#include <dagring.h>
#include <stdatomic.h>

/* More than a socket holds, at both ends together, while nobody reads. */
#define OVERFULL (4U << 20)

struct link {
	struct dgr_executor *executor;
	struct dgr_net_stream *stream;
	int peer;
};

/* Returns a listening socket, and its address. @text is as for dgr_address_parse(). */
int listen_at(const char *text, struct dgr_address *address);
int dial(const struct dgr_address *address);

/* Over TCP with AF_INET, or else over a pair of Unix sockets. */
struct link link_new(struct dgr_executor *executor, int family, const struct dgr_stream_opts *opts);
void link_free(struct link *link);

void peer_say(const struct link *link, const void *data, size_t size);
/* Sends what the socket takes without waiting, and returns how much that is. */
size_t peer_offer(const struct link *link, const void *data, size_t size);
/* Reads until it has @size bytes or the end, and returns the count; or the error. */
int64_t peer_read(const struct link *link, void *buffer, size_t size);
void peer_expect(const struct link *link, const void *data, size_t size);
void peer_reset(struct link *link);
/* How many bytes the kernel has for the reader of @fd. */
int unread(int fd);

/* One wait on a stream, as a run of its own. It must stay in place until call_finish(). */
struct stream_call {
	struct dgr_net_stream *stream;
	const void *data; /* NULL to receive */
	size_t size;
	uint64_t timeout_ns; /* of the action, or 0 */
	struct dgr_run *run;
	atomic_int started;
};

/* Returns once the callback has been called. */
void call_start(struct dgr_executor *executor, struct stream_call *call);
int64_t call_finish(struct stream_call *call);
int64_t link_receive(const struct link *link, size_t least);
int64_t link_send(const struct link *link, const void *data, size_t size);
/* Receives @size bytes, which must be @data, and consumes them. */
void link_expect(const struct link *link, const void *data, size_t size);

/* OVERFULL bytes in which no short stretch repeats. They are static. */
const char *noise(void);

#endif
