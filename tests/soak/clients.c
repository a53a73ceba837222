/*
 * clients PORT SECONDS
 *
 * The soak's load on the proxy, over loopback. Each client has one request out at a time and rests
 * between two, which bounds the rate. Some requests are abandoned. Every other one must get a
 * backend's answer or the deadline's 504, and each of these endings must occur.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CLIENTS 16
#define REST_US 10000
#define PATIENCE_SECONDS 30
#define ABANDON_ONE_IN 16
#define ABANDON_WITHIN_US 30000 /* before the hedge, or after it */
#define REQUEST "GET / HTTP/1.1\r\nHost: soak\r\n\r\n"
#define LENGTH "Content-Length: "

enum ending { PRIMARY, BACKUP, DEADLINE, ABANDONED, ENDINGS };

static struct sockaddr_in proxy = { .sin_family = AF_INET };
/* Relaxed is enough for both: the counts are read after the join. */
static atomic_long counts[ENDINGS];
static atomic_bool stopping;

static int dial(void)
{
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (struct sockaddr *)&proxy, sizeof(proxy)) < 0)
		err(1, "connecting to the proxy");
	return fd;
}

/* Return: the body, or NULL if some of the response is yet to come. */
static const char *whole_body(const char *response)
{
	const char *length = strstr(response, LENGTH);
	const char *gap = strstr(response, "\r\n\r\n");

	if (!length || !gap || strlen(gap + 4) < strtoul(length + strlen(LENGTH), NULL, 10))
		return NULL;
	return gap + 4;
}

static enum ending hear_answer(int fd)
{
	char response[1024] = "";
	const char *body;

	for (size_t size = 0; !(body = whole_body(response));) {
		ssize_t got = recv(fd, response + size, sizeof(response) - 1 - size, 0);

		if (got < 0)
			err(1, "a request was not answered");
		if (got == 0)
			errx(1, "a request was not answered: the proxy hung up");
		size += (size_t)got;
	}

	long status = strtol(response + strlen("HTTP/1.1 "), NULL, 10);

	if (status == 200 && strcmp(body, "primary") == 0)
		return PRIMARY;
	if (status == 200 && strcmp(body, "backup") == 0)
		return BACKUP;
	if (status != 504)
		errx(1, "a wrong answer:\n%s", response);
	return DEADLINE;
}

/* Hang up, politely or with a reset. */
static void abandon(int fd, unsigned *seed)
{
	const struct linger linger = { .l_onoff = rand_r(seed) % 2 };

	usleep(rand_r(seed) % ABANDON_WITHIN_US);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	close(fd);
}

static void *client(void *seed)
{
	int fd = dial();

	while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
		enum ending ending = ABANDONED;

		if (send(fd, REQUEST, strlen(REQUEST), MSG_NOSIGNAL) < 0)
			err(1, "sending a request");
		if (rand_r(seed) % ABANDON_ONE_IN) {
			ending = hear_answer(fd);
		} else {
			abandon(fd, seed);
			fd = dial();
		}
		atomic_fetch_add_explicit(&counts[ending], 1, memory_order_relaxed);
		usleep(REST_US);
	}
	close(fd);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[CLIENTS];
	unsigned seeds[CLIENTS];

	if (argc != 3)
		errx(2, "usage: clients PORT SECONDS");
	proxy.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	proxy.sin_port = htons(strtol(argv[1], NULL, 10));
	for (int i = 0; i < CLIENTS; i++) {
		seeds[i] = i;
		if (pthread_create(&threads[i], NULL, client, &seeds[i]))
			errx(1, "cannot start a thread");
	}
	sleep(strtol(argv[2], NULL, 10));
	atomic_store_explicit(&stopping, true, memory_order_relaxed);
	for (int i = 0; i < CLIENTS; i++)
		pthread_join(threads[i], NULL);

	printf("proxy: %ld answered by the primary, %ld by the backup, %ld at the deadline; "
	       "%ld abandoned\n",
	       counts[PRIMARY], counts[BACKUP], counts[DEADLINE], counts[ABANDONED]);
	for (int ending = 0; ending < ENDINGS; ending++)
		if (!counts[ending])
			errx(1, "one of these endings never occurred");
	if (counts[DEADLINE] > counts[PRIMARY])
		errx(1, "the deadline answered more often than the primary");
	return 0;
}
