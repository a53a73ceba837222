/* Connections over loopback, and single waits on their streams. */
#include "support/sockets.h"
#include "support/test.h"

#include <sys/ioctl.h>

#define SOCKET_BUFFER (128 << 10)

int listen_at(const char *text, struct dgr_address *address)
{
	assert_ok(dgr_address_parse(text, address));

	int fd = dgr_address_listen(address);

	assert_in_range(fd, 0, INT32_MAX);
	return fd;
}

int dial(const struct dgr_address *address)
{
	int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	assert_ok(connect(fd, (const struct sockaddr *)&address->storage, address->size));
	return fd;
}

struct link link_new(struct dgr_executor *executor, int family, const struct dgr_stream_opts *opts)
{
	struct link link = { .executor = executor };
	struct dgr_address address;
	int fds[2];

	if (family == AF_INET) {
		int listener = listen_at("0", &address);

		fds[0] = dial(&address);
		assert_int_equal(poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, -1), 1);
		fds[1] = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		close(listener);
	} else {
		assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
	}
	for (int i = 0; i < 4; i++)
		assert_ok(setsockopt(fds[i / 2], SOL_SOCKET, i % 2 ? SO_SNDBUF : SO_RCVBUF,
				     &(int){ SOCKET_BUFFER }, sizeof(int)));
	link.peer = fds[0];
	assert_ok(dgr_stream_new(executor, fds[1], opts, &link.stream));
	return link;
}

void link_free(struct link *link)
{
	dgr_stream_free(link->stream);
	if (link->peer >= 0)
		close(link->peer);
}

size_t peer_offer(const struct link *link, const void *data, size_t size)
{
	ssize_t sent = send(link->peer, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);

	assert_true(sent >= 0 || errno == EAGAIN);
	return sent < 0 ? 0 : sent;
}

void peer_say(const struct link *link, const void *data, size_t size)
{
	size_t sent = 0;

	pump_until(link->executor,
		   (sent += peer_offer(link, (const char *)data + sent, size - sent)) == size);
}

int64_t peer_read(const struct link *link, void *buffer, size_t size)
{
	size_t count = 0;

	while (count < size) {
		ssize_t got = recv(link->peer, (char *)buffer + count, size - count, MSG_DONTWAIT);

		if (got > 0)
			count += got;
		else if (!got)
			break;
		else if (errno == EAGAIN)
			pump(link->executor);
		else
			return -errno;
	}
	return (int64_t)count;
}

void peer_expect(const struct link *link, const void *data, size_t size)
{
	char *heard = test_malloc(size);

	assert_int_equal(peer_read(link, heard, size), size);
	assert_ok(memcmp(heard, data, size));
	test_free(heard);
}

void peer_reset(struct link *link)
{
	assert_ok(setsockopt(link->peer, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			     sizeof(struct linger)));
	close(link->peer);
	link->peer = -1;
}

int unread(int fd)
{
	int count;

	assert_ok(ioctl(fd, FIONREAD, &count));
	return count;
}

static int64_t make_call(struct dgr_task *task, void *arg)
{
	struct stream_call *call = arg;

	call->started = 1;
	return call->data ? dgr_task_send(task, call->stream, call->data, call->size)
			  : dgr_task_receive(task, call->stream, call->size);
}

void call_start(struct dgr_executor *executor, struct stream_call *call)
{
	struct dgr_graph *graph = graph_of(1, make_call, call);

	if (call->timeout_ns)
		assert_ok(dgr_action_set_timeout(graph, 0, call->timeout_ns));
	call->started = 0;
	call->run = start_run(executor, graph, NULL);
	dgr_graph_free(graph);
	pump_until(executor, call->started);
}

int64_t call_finish(struct stream_call *call)
{
	return finish_action(call->run);
}

int64_t link_receive(const struct link *link, size_t least)
{
	return run_action(link->executor, make_call,
			  &(struct stream_call){ .stream = link->stream, .size = least });
}

int64_t link_send(const struct link *link, const void *data, size_t size)
{
	return run_action(link->executor, make_call,
			  &(struct stream_call){ .stream = link->stream, data, size });
}

void link_expect(const struct link *link, const void *data, size_t size)
{
	int64_t count = link_receive(link, size);
	const void *seen = "";

	assert_in_range(count, size, INT64_MAX);
	assert_int_equal(dgr_stream_peek(link->stream, &seen), count);
	assert_ok(memcmp(seen, data, size));
	assert_ok(dgr_stream_consume(link->stream, size));
}

const char *noise(void)
{
	static char bytes[OVERFULL];
	static uint64_t state;

	for (size_t i = state ? OVERFULL : 0; i < OVERFULL; i++) {
		state = state * 6364136223846793005ULL + 1442695040888963407ULL;
		bytes[i] = (char)(state >> 56);
	}
	return bytes;
}
