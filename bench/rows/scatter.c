/*
 * Scatter and gather over loopback TCP. Each gateway has one CPU. On another, one thread that never
 * sleeps plays all its clients and backends, and checks each reply.
 */
#include "scatter.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_REQUESTS = 6400, LINKS = CONNECTIONS * BACKENDS };

struct load {
	bool shared;
	uint64_t period_ns; /* 0: each request follows its connection's last reply at once */
};

struct client {
	int next; /* its next request, of all in this pass; they go round the connections */
	bool busy;
	uint64_t intended_ns;
	struct message request;
};

/* Each socket's other end is at the same place in the gateway's. */
static struct sockets ours, theirs;
static struct client clients[CONNECTIONS];
static struct receiver receiver;
static double latencies_ns[MAX_REQUESTS];
static int replies;
/* The answers of one turn. No more calls than this are ever out. */
static struct message answers[LINKS];
static int answer_count;

static void *run_gateway(void *gateway)
{
	pin_thread(0, 1);
	((const struct gateway *)gateway)->serve(&theirs);
	return NULL;
}

static void received(int tag, struct message *messages, int count)
{
	if (tag >= CONNECTIONS) {
		struct message *first = &answers[answer_count];

		for (int i = 0; i < count; i++)
			answer(memcpy(&answers[answer_count++], &messages[i], sizeof(*messages)));
		tag -= CONNECTIONS;
		receiver_send(&receiver, ours.backends[tag / BACKENDS][tag % BACKENDS], first,
			      count);
		return;
	}

	struct client *client = &clients[tag];

	if (count != 1 || messages->sequence != BACKENDS * (client->request.sequence + 1))
		bench_fail("a reply is wrong");
	latencies_ns[client->next] = (double)(now_ns() - client->intended_ns);
	client->next += CONNECTIONS;
	client->busy = false;
	replies++;
}

static void make_requests(int count, uint64_t period_ns)
{
	uint64_t start_ns = now_ns();

	for (int i = 0; i < CONNECTIONS; i++)
		clients[i].next = i;
	for (replies = 0; replies < count; receiver_turn(&receiver, 0, received)) {
		uint64_t time_ns = now_ns();

		answer_count = 0;
		for (int i = 0; i < CONNECTIONS; i++) {
			struct client *client = &clients[i];
			uint64_t intended_ns =
				period_ns ? start_ns + (uint64_t)client->next * period_ns : time_ns;

			if (client->busy || client->next >= count || intended_ns > time_ns)
				continue;
			client->busy = true;
			client->intended_ns = intended_ns;
			client->request.sequence += (uint64_t)i + 1;
			receiver_send(&receiver, ours.clients[i], &client->request, 1);
		}
	}
}

static void take_turn(uint64_t period_ns)
{
	int count = period_ns ? MAX_REQUESTS / 2 : MAX_REQUESTS;

	make_requests(count / 10, period_ns);

	uint64_t start_cpu_ns = others_cpu_ns(), start_ns = now_ns();

	make_requests(count, period_ns);

	double elapsed_ns = (double)(now_ns() - start_ns);

	trial_record(METRIC_CPU, (double)(int64_t)(others_cpu_ns() - start_cpu_ns) / count);
	if (period_ns)
		trial_record_latencies(latencies_ns, (size_t)count);
	else
		trial_record(METRIC_TIME, elapsed_ns / count);
}

static void contend(const struct contender *self, const void *work)
{
	const struct load *load = work;
	int links = load->shared ? BACKENDS : LINKS;
	pthread_t gateway;

	if (!self->with)
		trial_missing("not in this build");
	theirs.shared = load->shared;
	connect_pairs(ours.clients, theirs.clients, CONNECTIONS);
	for (int i = 0; i < links / BACKENDS; i++)
		connect_pairs(ours.backends[i], theirs.backends[i], BACKENDS);
	must(-pthread_create(&gateway, NULL, run_gateway, (void *)self->with));
	pin_thread(0, 0);
	receiver_init(&receiver);
	for (int i = 0; i < CONNECTIONS; i++)
		receiver_add(&receiver, ours.clients[i], i);
	for (int i = 0; i < links; i++)
		receiver_add(&receiver, ours.backends[i / BACKENDS][i % BACKENDS], CONNECTIONS + i);
	while (trial_turn())
		take_turn(load->period_ns);
	for (int i = 0; i < links; i++)
		must_sys(shutdown(ours.backends[i / BACKENDS][i % BACKENDS], SHUT_WR));
	for (int i = 0; i < CONNECTIONS; i++)
		must_sys(shutdown(ours.clients[i], SHUT_WR));
	pthread_join(gateway, NULL);
}

static void contend_on_epoll(const struct contender *self, const void *work)
{
	must_sys(setenv("DAGRING_BACKEND", "epoll", 1));
	contend(self, work);
}

static bool scatter_case(const char *name, const struct contender *contenders, struct load load)
{
	return bench_case(&(struct bench_case){ name, "request", contenders, &load, PACE_LONG });
}

static double ratio(const char *contender, const char *other, enum metric metric)
{
	return figure(contender, metric) / figure(other, metric);
}

BENCH_ROW(scatter, 112, "A gateway that makes four calls for each request, under timeouts")
{
	static const struct contender own[] = {
		{ "dagring/1", ROLE_DAGRING, contend, 0, &dagring_gateway },
		{ "dagring/subtasks", ROLE_DAGRING, contend, 0, &dagring_subtask_gateway },
		{ "dagring/epoll", ROLE_DAGRING, contend_on_epoll, 0, &dagring_gateway },
		{ "libuv", ROLE_PEER, contend, 0, &libuv_gateway },
		{ "ring", ROLE_LIMIT, contend, 0, &ring_gateway },
		{ 0 },
	};
	static const struct contender shared[] = {
		{ "dagring/1", ROLE_DAGRING, contend, 0, &dagring_gateway },
		{ "ring/gathering", ROLE_LIMIT, contend, 0, &ring_gathering_gateway },
		{ "ring/send-each", ROLE_BASELINE, contend, 0, &ring_gateway },
		{ 0 },
	};
	/* For when the first case is not run. */
	double saturated_ns = 20 * DGR_US;

	if (scatter_case("saturated", own, (struct load){ false, 0 })) {
		for (int i = 0; i < 2; i++)
			target_at_most(ratio(own[i].name, "ring", METRIC_CPU), 1.05,
				       "%s's CPU over the ring's", own[i].name);
		target_at_most(ratio("dagring/epoll", "libuv", METRIC_CPU), 1,
			       "dagring/epoll's CPU over libuv's");
		if (!isnan(figure("dagring/1", METRIC_TIME)))
			saturated_ns = figure("dagring/1", METRIC_TIME);
	}
	if (scatter_case("a-third", own, (struct load){ false, (uint64_t)(3 * saturated_ns) })) {
		for (int i = 0; i < 2; i++) {
			target_at_most(ratio(own[i].name, "libuv", METRIC_CPU), 1.25,
				       "%s's CPU over libuv's", own[i].name);
			target_at_most(ratio(own[i].name, "libuv", METRIC_P99), 1,
				       "%s's p99 over libuv's", own[i].name);
		}
	}
	if (scatter_case("pipelined", shared, (struct load){ true, 0 })) {
		target_at_least(ratio("ring/send-each", "dagring/1", METRIC_TIME), 2,
				"throughput over that of a send for each call");
		target_at_most(ratio("dagring/1", "ring/gathering", METRIC_TIME), 1.1,
			       "time over that of a ring that gathers");
	}
}
