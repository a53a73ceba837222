/*
 * The proxy example beside nginx, both with keep-alive to one backend. The proxy has one CPU, and
 * wrk and the backend share another. Those two cap the throughput, so the proxy's CPU time counts.
 */
#include "piped.h"

#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { CLIENTS = 64 };

/* Return: the address that it listens on. */
static const char *start_example(struct piped *proxy, const char *backend)
{
	return piped_start_server(proxy, (const char *[]){ sibling_program("examples/proxy"), "-l0",
							   "-t1", backend, backend, NULL });
}

static void configure_nginx(const char *address, const char *backend)
{
	FILE *file = bench_create("nginx.conf");

	fprintf(file,
		"daemon off; master_process off; pid nginx.pid;\n"
		"events { worker_connections 1024; }\n"
		"http {\n"
		"  access_log off; keepalive_requests 1000000000;\n"
		"  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;\n"
		"  uwsgi_temp_path temp; scgi_temp_path temp;\n"
		"  upstream backend { server %s; keepalive 256; keepalive_requests 1000000000; }\n"
		"  server { listen %s; location / {\n"
		"    proxy_pass http://backend; proxy_read_timeout 2s;\n"
		"    proxy_http_version 1.1; proxy_set_header Connection \"\";\n"
		"  } }\n"
		"}\n",
		backend, address);
	bench_close(file);
}

static bool is_listening(const struct dgr_address *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	bool connected = !connect(fd, (const struct sockaddr *)&address->storage, address->size);

	close(fd);
	return connected;
}

/* nginx cannot choose a free port. A socket that is bound, and does not listen, reserves one. */
static const char *start_nginx(struct piped *proxy, const char *backend)
{
	static char text[DGR_ADDRESS_SIZE];
	const char *program = access("/usr/sbin/nginx", X_OK) ? "nginx" : "/usr/sbin/nginx";
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct dgr_address address;

	must(dgr_address_parse("127.0.0.1:0", &address));
	must_sys(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	must_sys(bind(fd, (struct sockaddr *)&address.storage, address.size));
	must_sys(getsockname(fd, (struct sockaddr *)&address.storage, &address.size));
	must(dgr_address_format(&address, text, sizeof(text)));
	configure_nginx(text, backend);
	piped_start(proxy, (const char *[]){ program, "-p", ".", "-c", "nginx.conf", "-e", "stderr",
					     NULL });
	while (!is_listening(&address))
		if (poll(&(struct pollfd){ fileno(proxy->output), POLLIN, 0 }, 1, 10) > 0)
			bench_fail("nginx: %s", piped_read_past(proxy, "") ?: "it has ended");
	return text;
}

static double cpu_ns_of(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	must(-clock_getcpuclockid(pid, &clock));
	must_sys(clock_gettime(clock, &time));
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void contend(const struct contender *self, const void *work)
{
	struct piped backend, proxy;
	const char *address;

	(void)work;
	/* A child inherits the pin. */
	pin_thread(0, 0);
	address = piped_start_server(
		&backend, (const char *[]){ sibling_program("examples/backend"), "backend", NULL });
	pin_thread(0, 1);
	address = (self->role == ROLE_PEER ? start_nginx : start_example)(&proxy, address);
	pin_thread(0, 0);
	while (trial_turn()) {
		double before_ns = cpu_ns_of(proxy.pid), requests = run_wrk(address, CLIENTS);

		trial_record(METRIC_CPU, (cpu_ns_of(proxy.pid) - before_ns) / requests);
	}
	piped_finish(&proxy, SIGTERM, self->name);
	piped_finish(&backend, SIGTERM, "backend");
}

BENCH_ROW(proxy, 114, "The proxy example under wrk, on one CPU")
{
	static const struct contender contenders[] = {
		{ "dagring/1", ROLE_DAGRING, contend },
		{ "nginx", ROLE_PEER, contend },
		{ 0 },
	};

	if (bench_case(
		    &(struct bench_case){ "keep-alive", "request", contenders, NULL, PACE_SLOW }))
		target_at_least(lead_over_peers("dagring/1", METRIC_CPU), 1.15,
				"requests a CPU second, over nginx's");
}
