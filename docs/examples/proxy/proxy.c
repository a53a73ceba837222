/*
 * An HTTP proxy that hedges: a request goes to the primary backend, and also to the backup if the
 * primary fails or is slow. The first response wins, and past the deadline the client gets a 504.
 *
 * Only GET, HEAD and OPTIONS are hedged. Messages pass unchanged and whole, requests up to 1 MiB
 * and responses up to 64 MiB. There is no TLS and no protocol upgrade.
 */
#include "fetch.h"

#include <err.h>
#include <unistd.h>

enum { PRIMARY, BACKUP, DELAY, FAILOVER, ANSWER };

static int64_t delay_over(struct dgr_task *task, int64_t result, void *arg)
{
	(void)arg;
	return result < 0 ? result : dgr_task_emit(task, "hedge");
}

static int64_t delay(struct dgr_task *task, void *arg)
{
	const uint64_t *delay_ns = arg;

	if (!is_repeatable(dgr_task_data(task)))
		return 0;
	dgr_task_then(task, delay_over, NULL);
	return dgr_task_sleep(task, *delay_ns);
}

static int64_t failover(struct dgr_task *task, void *arg)
{
	(void)arg;
	if (dgr_task_result(task, PRIMARY) >= 0 || !is_repeatable(dgr_task_data(task)))
		return 0;
	return dgr_task_emit(task, "hedge");
}

/*
 *   primary ----------------------------+-> "answered" -> answer, the goal
 *      `-> failover -+-> "hedge" -> backup
 *   delay -----------'
 *
 * An event fires at its first emitter, and reaching the goal interrupts all the rest.
 */
static struct dgr_graph *hedging_graph(struct backend backends[2], uint64_t *delay_ns)
{
	struct dgr_graph *graph;

	must(dgr_graph_new(&graph), "graph");
	must(dgr_graph_set_name(graph, "proxy"), "graph");
	must(dgr_graph_add(graph, "primary", fetch, &backends[PRIMARY]), "graph");
	must(dgr_graph_add(graph, "backup", fetch, &backends[BACKUP]), "graph");
	must(dgr_graph_add(graph, "delay", delay, delay_ns), "graph");
	must(dgr_graph_add(graph, "failover", failover, NULL), "graph");
	must(dgr_graph_add(graph, "answer", NULL, NULL), "graph");

	must(dgr_graph_after(graph, FAILOVER, PRIMARY), "graph");
	must(dgr_graph_may_emit(graph, FAILOVER, "hedge"), "graph");
	must(dgr_graph_may_emit(graph, DELAY, "hedge"), "graph");
	must(dgr_graph_want(graph, BACKUP, "hedge"), "graph");

	must(dgr_graph_may_emit(graph, PRIMARY, "answered"), "graph");
	must(dgr_graph_may_emit(graph, BACKUP, "answered"), "graph");
	must(dgr_graph_want(graph, ANSWER, "answered"), "graph");
	must(dgr_graph_set_goal(graph, ANSWER), "graph");

	must(dgr_graph_seal(graph), "graph");
	return graph;
}

static _Noreturn void usage(void)
{
	errx(2, "usage: proxy [-l ADDRESS] [-w MS] [-d MS] PRIMARY BACKUP\n"
		"  -l  where to listen (8080)\n"
		"  -w  how long to wait for the primary before asking the backup too (20)\n"
		"  -d  the deadline; 0 for none (2000)\n"
		"An address is HOST:PORT, or just PORT on loopback.");
}

int main(int argc, char **argv)
{
	const char *address = "8080";
	uint64_t delay_ns = 20 * DGR_MS, deadline_ns = 2 * DGR_SECOND;

	for (int option; (option = getopt(argc, argv, "l:w:d:")) != -1;) {
		if (option == 'l')
			address = optarg;
		else if (option == 'w')
			delay_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'd')
			deadline_ns = parse_number(optarg) * DGR_MS;
		else
			usage();
	}
	if (argc - optind != 2)
		usage();

	struct backend backends[2] = { 0 };

	backends[PRIMARY].address = parse_address(argv[optind]);
	backends[BACKUP].address = parse_address(argv[optind + 1]);

	struct dgr_graph *graph = hedging_graph(backends, &delay_ns);

	serve(address, graph, deadline_ns);
	dgr_graph_free(graph);
	backend_fini(&backends[PRIMARY]);
	backend_fini(&backends[BACKUP]);
	return 0;
}
