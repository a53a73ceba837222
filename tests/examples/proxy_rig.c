/* See proxy_rig.h. */
#include "proxy_rig.h"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct rig rig;

static int closed_later(int fd)
{
	assert_in_range(fd, 0, INT32_MAX);
	assert_true(rig.socket_count < (int)ARRAY_SIZE(rig.sockets));
	return rig.sockets[rig.socket_count++] = fd;
}

static struct sockaddr_in loopback(const char *port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(strtol(port, NULL, 10)),
				     .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
}

int connect_to(const struct server *server)
{
	struct sockaddr_in address = loopback(server->port);
	int fd = closed_later(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	assert_ok(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

void server_start(struct server *server, const char *const *argv)
{
	char line[128] = "";
	int out[2];

	assert_ok(pipe2(out, O_CLOEXEC));
	server->pid = fork();
	if (server->pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(out[1], STDOUT_FILENO);
		execv(argv[0], (char *const *)argv);
		_exit(127);
	}
	close(out[1]);
	assert_true(read(out[0], line, sizeof(line) - 1) > 0);
	close(out[0]);
	assert_int_equal(sscanf(line, "listening on 127.0.0.1:%7s", server->port), 1);
	sscanf(line, "%*[^\n] monitoring on 127.0.0.1:%7s", server->monitor_port);
}

void server_stop(struct server *server)
{
	pid_t pid = server->pid;
	int status;

	if (pid <= 0)
		return;
	server->pid = 0;
	assert_ok(kill(pid, SIGTERM));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_ok(status);
}

void proxy_start(const char *hedge_ms, const char *deadline_ms)
{
	static const char program[] = BUILD_DIR "/examples/proxy";

	server_start(&rig.proxy, (const char *[]){ program, "-l", "0", "-w", hedge_ms, "-d",
						   deadline_ms, "-g0", rig.workers, rig.option,
						   rig.ports[PRIMARY], rig.ports[BACKUP], NULL });
	rig.client = connect_to(&rig.proxy);
}

int set_up(void **state)
{
	guard_against_hangs();
	rig.workers = rig.option = *state;
	for (int i = PRIMARY; i <= BACKUP; i++) {
		struct sockaddr_in address = loopback("0");
		socklen_t size = sizeof(address);
		int fd = closed_later(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

		assert_ok(bind(fd, (struct sockaddr *)&address, size));
		assert_ok(listen(fd, 16));
		assert_ok(getsockname(fd, (struct sockaddr *)&address, &size));
		snprintf(rig.ports[i], sizeof(rig.ports[i]), "%d", ntohs(address.sin_port));
		rig.listeners[i] = fd;
	}
	return 0;
}

int tear_down(void **state)
{
	(void)state;
	server_stop(&rig.proxy);
	while (rig.socket_count)
		close(rig.sockets[--rig.socket_count]);
	return 0;
}

void say(int fd, const char *text)
{
	assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

void hear(int fd, const char *text)
{
	size_t size = strlen(text);
	char *heard = test_calloc(size + 1, 1);

	assert_int_equal(recv(fd, heard, size, MSG_WAITALL), size);
	assert_string_equal(heard, text);
	test_free(heard);
}

void hear_status(int fd, const char *status)
{
	char head[512] = "";

	for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
		assert_int_equal(recv(fd, head + size, size < sizeof(head) - 1, 0), 1);
	assert_memory_equal(head + strlen("HTTP/1.1 "), status, 3);
}

void hear_end(int fd)
{
	assert_ok(recv(fd, (char[1]){ 0 }, 1, 0));
}

int asked(int backend, const char *request)
{
	int fd = closed_later(accept4(rig.listeners[backend], NULL, NULL, SOCK_CLOEXEC));

	hear(fd, request);
	return fd;
}

void assert_not_asked(int backend)
{
	assert_ok(poll(&(struct pollfd){ rig.listeners[backend], POLLIN, 0 }, 1, 0));
}

void relay(int backend_fd, const char *response)
{
	say(backend_fd, response);
	hear(rig.client, response);
}

int begin(const char *hedge_ms, const char *request)
{
	proxy_start(hedge_ms, "0");
	say(rig.client, request);
	return asked(PRIMARY, request);
}
