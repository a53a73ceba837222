/*
 * The network: addresses, listeners, streams, and a poller for libraries that do their own I/O.
 *
 * A stream is a connected socket with buffers. One task at a time reads it, and any number write.
 * It belongs to an executor, not to a task or a run, so it may be kept and handed on.
 */
#ifndef DAGRING_NET_H
#define DAGRING_NET_H

#include <dagring/base.h>
#include <poll.h>
#include <sys/socket.h>

struct dgr_poller;
struct dgr_net_stream;

/* Fill it in yourself, as from getaddrinfo(3), or with dgr_address_parse(). */
struct dgr_address {
	struct sockaddr_storage storage;
	socklen_t size;
};

/* Enough for any text from dgr_address_format(). */
#define DGR_ADDRESS_SIZE 112

/**
 * dgr_address_parse() - Read an address. No name is looked up, so it never blocks.
 * @text: "1.2.3.4:80", "[::1]:80" or "[fe80::1%eth0]:80"; a port alone, for 127.0.0.1; or a Unix
 *        socket: a path that has a slash, or "@name" for an abstract one.
 *
 * Thread safety: any thread.
 *
 * Return: 0, -EINVAL, or -ENAMETOOLONG for a Unix socket's name.
 */
DGR_API int dgr_address_parse(const char *text, struct dgr_address *out);

/**
 * dgr_address_format() - Write an address as text, in the manner of snprintf().
 *
 * Thread safety: any thread.
 *
 * Return: the length of the whole text, or -EAFNOSUPPORT.
 */
DGR_API int dgr_address_format(const struct dgr_address *address, char *buffer, size_t size);

/**
 * dgr_address_listen() - Open a socket that listens on @address, for dgr_task_serve().
 * @address: if its port is 0, receives the one that the kernel chose.
 *
 * It sets SO_REUSEADDR. A Unix socket's path must not exist, and is the caller's to remove.
 *
 * Thread safety: any thread.
 *
 * Return: a descriptor for the caller to close, or an error from socket(2), bind(2) or listen(2).
 */
DGR_API int dgr_address_listen(struct dgr_address *address);

struct dgr_stream_opts {
	size_t sz;
	/* Receiving stops when this many bytes wait for the reader, and dgr_stream_write() refuses
	 * when this many wait for the peer. 0: 64 KiB. */
	uint32_t buffer_limit;
	/* dgr_task_send() sends this many bytes or more with MSG_ZEROCOPY, where the socket and the
	 * back end can. It then waits for the peer's acknowledgement, and interrupting it resets
	 * the connection. 0: never. */
	uint32_t zero_copy_size;
};

/**
 * dgr_stream_new() - Make a stream of @fd, a connected SOCK_STREAM socket, which it takes over.
 *
 * Streams gather their own writes, so TCP_NODELAY is set. Free it with dgr_stream_free().
 *
 * Thread safety: any thread.
 *
 * Return: 0, or with @fd still the caller's:
 *   -EBADF, -ENOTSOCK  @fd is not a socket
 *   -EPROTOTYPE        it is of another type, or it listens
 */
DGR_API int dgr_stream_new(struct dgr_executor *executor, int fd,
			   const struct dgr_stream_opts *opts, struct dgr_net_stream **out);

/**
 * dgr_task_connect() - Connect to @address, which is copied. dgr_task_timeout() limits the wait.
 * @out: must last until the completion. Receives the stream if that is 0, for dgr_stream_free().
 */
DGR_API int64_t dgr_task_connect(struct dgr_task *task, const struct dgr_address *address,
				 const struct dgr_stream_opts *opts, struct dgr_net_stream **out);

struct dgr_serve_opts {
	size_t sz;
	const char *name; /* of the subtasks, in traces and dumps; NULL: "connection" */
	/* In place of a callback: run this for each connection, as dgr_task_child() does, with the
	 * stream as its run's data. It must last until the completion. */
	const struct dgr_graph *graph;
	const struct dgr_stream_opts *stream; /* for every connection */
	/* The most connections to serve at once. Others wait in the socket's backlog. 0: no limit.
	 */
	uint64_t limit;
};

/**
 * dgr_task_serve() - Accept connections on @fd, and call @fn for each, as a subtask.
 * @fd: a listening SOCK_STREAM socket, which stays the caller's. TCP_NODELAY is set on it.
 * @fn: its argument is the stream, which is freed when the subtask ends. Its result is ignored.
 *      NULL if @opts has a graph.
 *
 * Connections go to the workers in turn. While the process has no descriptor or memory to spare,
 * they wait in the backlog, and accepting is tried again 20 times a second.
 *
 * Accepting stops for any of the causes below. The completion comes once every connection has
 * ended, and only a cancel or a timeout of the task itself interrupts them.
 *   0           dgr_executor_shutdown() has begun: see dgr_task_until_shutdown() for idle ones
 *   -ETIMEDOUT  dgr_task_timeout() has passed
 *   -EINVAL     or another error with which the socket has failed: shutdown(2) gives this one
 *
 * Return: DGR_PENDING, -EBADF or -ENOTSOCK, or -EPROTOTYPE if @fd is another kind of socket.
 */
DGR_API int64_t dgr_task_serve(struct dgr_task *task, int fd, dgr_action_fn *fn,
			       const struct dgr_serve_opts *opts);

/**
 * dgr_task_receive() - Wait until dgr_stream_peek() shows at least @least bytes, in one piece.
 * @least: from 1. It may pass the buffer limit, so bound what a peer can make you ask for.
 *
 * Nothing is consumed, so a timeout or a cancel loses no byte. The completion is how many bytes
 * there are to see; or if fewer than @least will ever come, and dgr_stream_peek() then shows those:
 *   0              the peer has ended its side
 *   -ECONNRESET    or another error of the connection
 *   -ECONNABORTED  the stream has been closed
 * It is -EBUSY if another task is waiting to receive, and -ENOMEM if there is no memory just now.
 */
DGR_API int64_t dgr_task_receive(struct dgr_task *task, struct dgr_net_stream *stream,
				 size_t least);

/**
 * dgr_stream_peek() - Look at the first bytes that have come and not been consumed, in place.
 * @data: receives their address, which lasts until the reader next consumes, receives or frees.
 *
 * More may lie behind them in other buffers. Receiving begins with the first dgr_task_receive().
 *
 * Thread safety: the one reader, while it is not waiting to receive.
 *
 * Return: how many there are. If there are none: -EAGAIN while more may come, or else the end or
 * the error, as from dgr_task_receive().
 */
DGR_API int64_t dgr_stream_peek(struct dgr_net_stream *stream, const void **data);

/**
 * dgr_stream_consume() - Drop the first @size of the bytes that dgr_stream_peek() shows.
 *
 * Thread safety: as dgr_stream_peek().
 *
 * Return: 0, or -EINVAL if it shows fewer.
 */
DGR_API int dgr_stream_consume(struct dgr_net_stream *stream, size_t size);

/**
 * dgr_task_send() - Queue a message, and wait until the kernel has taken it and all before it.
 * @data: not copied, so it must last until the completion. With a @size of 0 this only waits.
 *
 * Messages go out whole, in the order in which they were queued: this one when its callback has
 * returned. If the wait is interrupted before the first byte has gone, none goes. After that the
 * rest is copied, and still goes ahead of the next message.
 *
 * The completion is @size, or
 *   -EPIPE, -ECONNRESET  the peer is gone, or dgr_stream_shutdown() came first. There is no signal.
 *   -ECONNABORTED        the stream has been closed
 */
DGR_API int64_t dgr_task_send(struct dgr_task *task, struct dgr_net_stream *stream,
			      const void *data, size_t size);

/**
 * dgr_stream_write() - Queue a copy of a message, at once and without waiting.
 * @size: with 0, this only tells whether a message would be taken.
 *
 * Thread safety: any thread.
 *
 * Return: 0, an error as from dgr_task_send(), or
 *   -EAGAIN  the buffer limit has been reached, and nothing was queued: wait in dgr_task_send()
 */
DGR_API int dgr_stream_write(struct dgr_net_stream *stream, const void *data, size_t size);

/**
 * dgr_stream_shutdown() - End the sending side, behind what has been queued. Receiving goes on.
 *
 * Thread safety: any thread.
 */
DGR_API void dgr_stream_shutdown(struct dgr_net_stream *stream);

/**
 * dgr_stream_close() - End the connection now, and with it every wait on the stream.
 *
 * What has been queued is sent if the kernel takes it without waiting. Otherwise it is dropped, and
 * a TCP peer gets a reset. The kernel resets too if the peer sends more: for a last reply to be
 * sure to arrive, shut down, and receive to the end. The stream must still be freed.
 *
 * Thread safety: any thread, any number of times.
 */
DGR_API void dgr_stream_close(struct dgr_net_stream *stream);

/**
 * dgr_stream_free() - Close a stream and give it up. Never blocks.
 *
 * dgr_executor_free() closes the streams that are left, and they may be freed after it.
 *
 * Thread safety: any thread, once nobody will make another call on the stream.
 */
DGR_API void dgr_stream_free(struct dgr_net_stream *stream);

/**
 * dgr_stream_fd() - The stream's socket, borrowed: for options and addresses, not for I/O.
 *
 * Thread safety: any thread.
 */
DGR_API int dgr_stream_fd(const struct dgr_net_stream *stream);

/**
 * dgr_poller_new() - Create a set of descriptors and one timer, for a library that asks for those.
 *
 * The library's callbacks call dgr_poller_watch() and dgr_poller_set_timer(), and one task loops on
 * dgr_task_poll() and tells the library what is ready. Free it with dgr_poller_free().
 *
 * Thread safety: any thread.
 *
 * Return: 0, or an error such as -EMFILE: a poller has two descriptors of its own.
 */
DGR_API int dgr_poller_new(struct dgr_poller **out);

/**
 * dgr_poller_free() - Free a poller on which no task waits. It closes none of what it watches.
 *
 * Thread safety: any thread.
 */
DGR_API void dgr_poller_free(struct dgr_poller *poller);

/**
 * dgr_poller_watch() - Watch @fd for @events, as in poll(2), in place of any earlier ones.
 * @events: 0 to stop, which takes effect at once. Do that before @fd is closed.
 *
 * Thread safety: any thread, even while a task waits on the poller.
 *
 * Return: 0, or an error from epoll_ctl(2), such as -EPERM for a regular file.
 */
DGR_API int dgr_poller_watch(struct dgr_poller *poller, int fd, int events);

/**
 * dgr_poller_set_timer() - Have the timer fire once, after @delay_ns; with DGR_FOREVER, not at all.
 *
 * Thread safety: any thread, even while a task waits on the poller.
 */
DGR_API int dgr_poller_set_timer(struct dgr_poller *poller, uint64_t delay_ns);

/**
 * dgr_task_poll() - Wait until a watched descriptor is ready, or the timer fires.
 * @events: room for @count, which must last until the completion. Each receives a descriptor in fd
 *          and what it is ready for in revents. The timer has the fd -1.
 *
 * It is level-triggered. The completion is the number of events, from 1.
 */
DGR_API int64_t dgr_task_poll(struct dgr_task *task, struct dgr_poller *poller,
			      struct pollfd *events, size_t count);

#endif
