/* A backend to try the proxy with: it answers every request with its name, after a delay. */
#include "server.h"

#include <err.h>
#include <unistd.h>

struct settings {
	const char *name;
	uint64_t delay_ns, every, requests;
};

static int64_t reply(struct dgr_task *task, int64_t result, void *arg)
{
	const struct settings *settings = arg;

	if (result < 0)
		return result;
	return exchange_reply(dgr_task_data(task), HTTP_STATUS_OK, settings->name);
}

static int64_t answer(struct dgr_task *task, void *arg)
{
	struct settings *settings = arg;

	if (!settings->delay_ns || ++settings->requests % settings->every != 0)
		return reply(task, 0, settings);
	dgr_task_then(task, reply, settings);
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
	const char *address = "0";
	struct dgr_graph *graph;

	for (int option; (option = getopt(argc, argv, "l:w:e:")) != -1;) {
		if (option == 'l')
			address = optarg;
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

	must(dgr_graph_new(&graph), "graph");
	must(dgr_graph_add(graph, "answer", answer, &settings), "graph");
	must(dgr_graph_seal(graph), "graph");
	serve(address, graph, 0);
	dgr_graph_free(graph);
	return 0;
}
