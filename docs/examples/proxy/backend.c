/* A backend to try the proxy with: it answers every request with its name, after a delay. */
#include "server.h"

#include <err.h>
#include <unistd.h>

struct settings {
	const char *name;
	uint64_t delay_ns, every;
	_Atomic uint64_t requests;
};

static int64_t reply(struct dgr_task *task, int64_t result, void *arg)
{
	struct exchange *exchange = arg;
	const struct settings *settings = exchange->server->data;

	(void)task;
	return exchange_end(exchange, result < 0 ? HTTP_STATUS_SERVICE_UNAVAILABLE : HTTP_STATUS_OK,
			    settings->name);
}

static int64_t answer(struct dgr_task *task, void *arg)
{
	struct exchange *exchange = arg;
	struct settings *settings = exchange->server->data;

	if (!settings->delay_ns || ++settings->requests % settings->every != 0)
		return reply(task, 0, exchange);
	dgr_task_then(task, reply, exchange);
	return dgr_task_sleep(task, settings->delay_ns);
}

static _Noreturn void usage(void)
{
	errx(2, "usage: backend [-l ADDRESS] [-w MS] [-e N] NAME\n"
		"  -l  where to listen: HOST:PORT, or just PORT on loopback (any free port)\n"
		"  -w  how long to wait before answering (0)\n"
		"  -e  wait only on every Nth request (1)");
}

int main(int argc, char **argv)
{
	struct settings settings = { .every = 1 };
	struct server server = { .address = parse_address("0"),
				 .handler = answer,
				 .data = &settings,
				 .workers = 1,
				 SERVER_DEFAULTS };

	for (int option; (option = getopt(argc, argv, "l:w:e:")) != -1;) {
		if (option == 'l')
			server.address = parse_address(optarg);
		else if (option == 'w')
			settings.delay_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'e')
			settings.every = parse_number(optarg);
		else
			usage();
	}
	if (argc - optind != 1 || !settings.every)
		usage();
	settings.name = argv[optind];
	serve(&server);
	return 0;
}
