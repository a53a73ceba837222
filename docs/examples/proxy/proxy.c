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

struct proxy {
	struct backend primary, backup;
	uint64_t delay_ns;
};

static int64_t fetched(struct dgr_task *task, int64_t result, void *exchange)
{
	if (result >= 0)
		dgr_task_cancel_subtasks(task);
	if (dgr_task_kept(task)) {
		dgr_task_then(task, fetched, exchange);
		return dgr_task_join_next(task, NULL);
	}
	return exchange_end(exchange,
			    result >= 0			? HTTP_STATUS_OK
			    : !dgr_task_time_left(task) ? HTTP_STATUS_GATEWAY_TIMEOUT
			    : dgr_task_canceled(task)	? HTTP_STATUS_SERVICE_UNAVAILABLE
							: HTTP_STATUS_BAD_GATEWAY,
			    "");
}

/* The primary has answered, has failed, or has had its head start. */
static int64_t consider_backup(struct dgr_task *task, int64_t result, void *arg)
{
	struct exchange *exchange = arg;
	struct proxy *proxy = exchange->server->data;

	if (result < 0 && is_repeatable(exchange))
		fetch(task, exchange, &proxy->backup);
	return fetched(task, result, exchange);
}

static int64_t hedge(struct dgr_task *task, void *arg)
{
	struct exchange *exchange = arg;
	struct proxy *proxy = exchange->server->data;
	int err = fetch(task, exchange, &proxy->primary);

	if (err)
		return fetched(task, err, exchange);
	dgr_task_timeout(task, proxy->delay_ns);
	dgr_task_then(task, consider_backup, exchange);
	return dgr_task_join_next(task, NULL);
}

static _Noreturn void usage(void)
{
	errx(2,
	     "usage: proxy [-l ADDRESS] [-w MS] [-d MS] [-i MS] [-g MS] [-m N] [-t N] "
	     "[-M ADDRESS] PRIMARY BACKUP\n"
	     "  -l  where to listen (8080)\n"
	     "  -w  how long to wait for the primary before asking the backup too (20)\n"
	     "  -d  the deadline; 0 for none (2000)\n"
	     "  -i  how long a client has to begin a request, finish it, or take a reply (60000)\n"
	     "  -g  how long requests in progress may go on after SIGTERM or SIGINT (10000)\n"
	     "  -m  the most requests in progress; more get a 503 at once (4096)\n"
	     "  -t  workers (one for each CPU)\n"
	     "  -M  where to serve /metrics and /tasks (nowhere)\n"
	     "An address is HOST:PORT, just PORT on loopback, or the path of a Unix socket.");
}

int main(int argc, char **argv)
{
	struct proxy proxy = { .primary = { "primary", .lock = PTHREAD_MUTEX_INITIALIZER },
			       .backup = { "backup", .lock = PTHREAD_MUTEX_INITIALIZER },
			       .delay_ns = 20 * DGR_MS };
	struct server metrics = { .handler = monitor, .most_clients = 8, SERVER_DEFAULTS };
	struct server server = { .address = parse_address("8080"),
				 .handler = hedge,
				 .data = &proxy,
				 .workers = (uint32_t)must(dgr_usable_cpus(), "CPUs"),
				 .deadline_ns = 2 * DGR_SECOND,
				 .grace_ns = 10 * DGR_SECOND,
				 SERVER_DEFAULTS };

	for (int option; (option = getopt(argc, argv, "l:w:d:i:g:m:t:M:")) != -1;) {
		if (option == 'l')
			server.address = parse_address(optarg);
		else if (option == 'w')
			proxy.delay_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'd')
			server.deadline_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'i')
			server.idle_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'g')
			server.grace_ns = parse_number(optarg) * DGR_MS;
		else if (option == 'm')
			server.most_requests = parse_number(optarg);
		else if (option == 't')
			server.workers = (uint32_t)parse_number(optarg);
		else if (option == 'M')
			(server.monitor = &metrics)->address = parse_address(optarg);
		else
			usage();
	}
	if (argc - optind != 2 || !server.idle_ns || !server.most_requests || !server.workers)
		usage();
	proxy.primary.address = parse_address(argv[optind]);
	proxy.backup.address = parse_address(argv[optind + 1]);
	serve(&server);
	for (struct dgr_net_stream *idle;
	     (idle = take_idle(&proxy.primary)) || (idle = take_idle(&proxy.backup));)
		dgr_stream_free(idle);
	return 0;
}
