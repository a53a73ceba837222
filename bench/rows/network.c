/*
 * Request and reply over loopback TCP. Each server has one CPU, and faces the same client on
 * another. The client never sleeps, has one request at most on a connection, and checks each reply.
 */
#include "network.h"
#include "reads.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_REQUESTS = 10000 };

static const uint64_t paced_turn_ns = 200 * DGR_MS;

struct client {
	int socket;
	int next; /* its next request, of all in this pass; they go round the connections */
	bool busy;
	uint64_t intended_ns;
	struct message request, reply;
};

static struct client clients[CONNECTIONS];
static int server_sockets[CONNECTIONS];
static struct io_uring ring;
static double latencies_ns[MAX_REQUESTS];

static void *run_server(void *server)
{
	pin_thread(0, 1);
	((const struct server *)server)->serve(server_sockets);
	return NULL;
}

static int without_delay(int fd)
{
	must_sys(fd);
	must_sys(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	return fd;
}

void connect_pairs(int *near, int *far, int count)
{
	struct sockaddr_in inet = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *address = (struct sockaddr *)&inet;
	socklen_t size = sizeof(inet);
	int listener = without_delay(socket(AF_INET, SOCK_STREAM, 0));

	must_sys(bind(listener, address, size));
	must_sys(listen(listener, CONNECTIONS));
	must_sys(getsockname(listener, address, &size));
	for (int i = 0; i < count; i++) {
		near[i] = without_delay(socket(AF_INET, SOCK_STREAM, 0));
		must_sys(connect(near[i], address, size));
		far[i] = without_delay(accept(listener, NULL, NULL));
	}
	close(listener);
}

static void send_request(struct client *client, uint64_t intended_ns)
{
	struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);

	client->busy = true;
	client->intended_ns = intended_ns;
	client->request.sequence += 2;
	io_uring_prep_send(sqe, client->socket, &client->request, sizeof(struct message),
			   MSG_WAITALL);
	io_uring_sqe_set_flags(sqe, IOSQE_CQE_SKIP_SUCCESS);
	io_uring_sqe_set_data(sqe, client);
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_recv(sqe, client->socket, &client->reply, sizeof(struct message),
			   MSG_WAITALL);
	io_uring_sqe_set_data(sqe, client);
}

static int take_replies(void)
{
	struct io_uring_cqe *cqe;
	unsigned head, seen = 0;

	must(io_uring_submit_and_get_events(&ring));
	uint64_t time_ns = now_ns();

	io_uring_for_each_cqe(&ring, head, cqe)
	{
		struct client *client = io_uring_cqe_get_data(cqe);

		if (must(cqe->res) != sizeof(struct message) ||
		    client->reply.sequence != client->request.sequence + 1)
			bench_fail("a reply is wrong");
		latencies_ns[client->next] = (double)(time_ns - client->intended_ns);
		client->next += CONNECTIONS;
		client->busy = false;
		seen++;
	}
	io_uring_cq_advance(&ring, seen);
	return (int)seen;
}

/* With no period, each request follows its connection's last reply at once. */
static void make_requests(int count, uint64_t period_ns)
{
	uint64_t start_ns = now_ns();

	for (int i = 0; i < CONNECTIONS; i++)
		clients[i].next = i;
	for (int answered = 0; answered < count; answered += take_replies()) {
		uint64_t time_ns = now_ns();

		for (struct client *client = clients; client < clients + CONNECTIONS; client++) {
			uint64_t intended_ns =
				period_ns ? start_ns + (uint64_t)client->next * period_ns : time_ns;

			if (!client->busy && client->next < count && intended_ns <= time_ns)
				send_request(client, intended_ns);
		}
	}
}

static void take_turn(uint64_t period_ns)
{
	int count = period_ns ? (int)(paced_turn_ns / period_ns) : MAX_REQUESTS;

	make_requests(count / 10, period_ns);

	uint64_t start_cpu_ns = others_cpu_ns(), start_ns = now_ns();

	make_requests(count, period_ns);

	double elapsed_ns = (double)(now_ns() - start_ns);
	double server_cpu_ns = (double)(int64_t)(others_cpu_ns() - start_cpu_ns);

	if (period_ns) {
		trial_record_latencies(latencies_ns, (size_t)count);
		trial_record(METRIC_LOAD, 100 * server_cpu_ns / elapsed_ns);
	} else {
		trial_record(METRIC_TIME, elapsed_ns / count);
		trial_record(METRIC_CPU, server_cpu_ns / count);
	}
}

static void contend(const struct contender *self, const void *period_ns)
{
	pthread_t server;

	if (!self->with)
		trial_missing("not in this build");
	for (int i = 0; i < CONNECTIONS; i++)
		connect_pairs(&clients[i].socket, &server_sockets[i], 1);
	must(-pthread_create(&server, NULL, run_server, (void *)self->with));
	pin_thread(0, 0);
	fast_ring_init(&ring, 2 * CONNECTIONS);
	while (trial_turn())
		take_turn(*(const uint64_t *)period_ns);
	for (int i = 0; i < CONNECTIONS; i++)
		must_sys(shutdown(clients[i].socket, SHUT_WR));
	pthread_join(server, NULL);
}

static void network_case(const char *name, uint64_t period_ns)
{
	static const struct contender contenders[] = {
		{ "dagring/1", ROLE_DAGRING, contend, 0, &dagring_server },
		{ "dagring/spinning", ROLE_DAGRING, contend, 0, &dagring_spinning_server },
		{ "dagring/embedded", ROLE_DAGRING, contend, 0, &dagring_embedded_server },
		{ "libuv", ROLE_PEER, contend, 0, &libuv_server },
		{ "ring", ROLE_LIMIT, contend, 0, &ring_server },
		{ 0 },
	};

	bench_case(&(struct bench_case){ name, "request", contenders, &period_ns, PACE_LONG });
}

BENCH_ROW(network, 110, "Request and reply over 64 loopback connections, a run for each")
{
	network_case("saturated", 0);
	network_case("50000-a-second", 20 * DGR_US);
	/* So slow that every request has to wake the server. */
	network_case("5000-a-second", 200 * DGR_US);
}
