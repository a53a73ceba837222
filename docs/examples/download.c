/*
 * libcurl on dagring: fetch URLs side by side, and print each one's status and size. libcurl brings
 * HTTP, TLS and DNS. One task drives its multi handle through a poller, and any other task waits
 * for a transfer as for anything else, so timeouts and cancels work.
 */
#include <curl/curl.h>
#include <dagring.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct client {
	pthread_mutex_t lock; /* libcurl's handles are for one thread at a time */
	CURLM *multi;
	struct dgr_poller *poller;
	struct pollfd events[16];
	const char *ca_file;
	uint64_t timeout_ns;
};

struct transfer {
	const char *url;
	CURL *easy;
	struct dgr_token token;
	size_t size;
};

static int on_socket(CURL *easy, curl_socket_t fd, int what, void *poller, void *data)
{
	int events = (what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0);

	(void)easy, (void)data;
	return dgr_poller_watch(poller, fd, events) && events ? -1 : 0;
}

static int on_timer(CURLM *multi, long ms, void *poller)
{
	(void)multi;
	return dgr_poller_set_timer(poller, ms < 0 ? DGR_FOREVER : (uint64_t)ms * DGR_MS) ? -1 : 0;
}

/* The timer's event has the descriptor -1, which is also libcurl's CURL_SOCKET_TIMEOUT. */
static int64_t drive(struct dgr_task *task, int64_t count, void *arg)
{
	struct client *client = arg;
	struct transfer *transfer;
	CURLMcode code = CURLM_OK;
	int left;

	pthread_mutex_lock(&client->lock);
	for (int i = 0; i < count && !code; i++) {
		int events = client->events[i].revents;

		code = curl_multi_socket_action(
			client->multi, client->events[i].fd,
			(events & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) |
				(events & POLLOUT ? CURL_CSELECT_OUT : 0) |
				(events & POLLERR ? CURL_CSELECT_ERR : 0),
			&left);
	}
	for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left));)
		if (!curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer))
			dgr_token_complete(transfer->token, message->data.result);
	pthread_mutex_unlock(&client->lock);
	if (count == -ECANCELED)
		return count;
	if (count < 0 || code)
		errx(1, "%s", code ? curl_multi_strerror(code) : dgr_strerror(count));
	dgr_task_then(task, drive, client);
	return dgr_task_poll(task, client->poller, client->events, 16);
}

static int64_t start_driving(struct dgr_task *task, void *client)
{
	return drive(task, 0, client);
}

static size_t on_data(const char *data, size_t one, size_t size, void *transfer)
{
	(void)data, (void)one;
	((struct transfer *)transfer)->size += size;
	return size;
}

/* @result is a CURLcode, or the error of an interrupt. */
static int64_t downloaded(struct dgr_task *task, int64_t result, void *arg)
{
	struct client *client = dgr_task_data(task);
	struct transfer *transfer = arg;
	long status = 0;

	pthread_mutex_lock(&client->lock);
	curl_multi_remove_handle(client->multi, transfer->easy);
	pthread_mutex_unlock(&client->lock);
	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	curl_easy_cleanup(transfer->easy);
	if (result)
		fprintf(stderr, "%s: %s\n", transfer->url,
			result < 0 ? dgr_strerror(result) : curl_easy_strerror((CURLcode)result));
	else
		printf("%s: %ld, %zu bytes\n", transfer->url, status, transfer->size);
	return result ? -EIO : 0;
}

static int64_t download(struct dgr_task *task, void *url)
{
	struct client *client = dgr_task_data(task);
	struct transfer *transfer = dgr_task_alloc(task, sizeof(*transfer));
	CURL *easy = transfer ? curl_easy_init() : NULL;

	if (!easy)
		return -ENOMEM;
	*transfer = (struct transfer){ .url = url, .easy = easy, .token = dgr_task_token(task) };
	curl_easy_setopt(easy, CURLOPT_URL, transfer->url);
	curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	if (client->ca_file)
		curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
	pthread_mutex_lock(&client->lock);
	if (curl_multi_add_handle(client->multi, easy))
		dgr_token_complete(transfer->token, CURLE_FAILED_INIT);
	pthread_mutex_unlock(&client->lock);
	dgr_task_timeout(task, client->timeout_ns);
	dgr_task_then(task, downloaded, transfer);
	return DGR_PENDING;
}

static int64_t download_all(struct dgr_task *task, void *urls)
{
	for (char **url = urls; *url; url++)
		if (dgr_task_spawn(task, download, *url, NULL) < 0)
			return -ENOMEM;
	return dgr_task_join(task);
}

int main(int argc, char **argv)
{
	struct client client = { PTHREAD_MUTEX_INITIALIZER, .timeout_ns = 30 * DGR_SECOND };
	const struct dgr_run_opts opts = { .sz = sizeof(opts), .data = &client };
	struct dgr_graph *driving, *work;
	struct dgr_run *downloads;
	struct dgr_executor *executor;
	char *end = "";
	int option;

	while ((option = getopt(argc, argv, "c:t:")) == 'c' || option == 't')
		if (option == 'c')
			client.ca_file = optarg;
		else
			client.timeout_ns = strtoull(optarg, &end, 10) * DGR_MS;
	if (option != -1 || *end || optind == argc)
		errx(2, "usage: download [-c CA_FILE] [-t TIMEOUT_MS] URL...");
	if (curl_global_init(CURL_GLOBAL_DEFAULT) || !(client.multi = curl_multi_init()) ||
	    dgr_poller_new(&client.poller) || dgr_executor_new(NULL, &executor))
		errx(1, "cannot set up");
	curl_multi_setopt(client.multi, CURLMOPT_SOCKETFUNCTION, on_socket);
	curl_multi_setopt(client.multi, CURLMOPT_SOCKETDATA, client.poller);
	curl_multi_setopt(client.multi, CURLMOPT_TIMERFUNCTION, on_timer);
	curl_multi_setopt(client.multi, CURLMOPT_TIMERDATA, client.poller);
	if (dgr_graph_new(&driving) || dgr_graph_add(driving, "curl", start_driving, &client) ||
	    dgr_graph_seal(driving) || dgr_run_start(executor, driving, NULL, NULL) ||
	    dgr_graph_new(&work) || dgr_graph_add(work, "download", download_all, argv + optind) ||
	    dgr_graph_seal(work) || dgr_run_start(executor, work, &opts, &downloads))
		errx(1, "cannot start");

	int status = dgr_run_wait(downloads);

	dgr_executor_free(executor); /* cancels the driver */
	dgr_run_free(downloads);
	dgr_graph_free(work);
	dgr_graph_free(driving);
	curl_multi_cleanup(client.multi);
	dgr_poller_free(client.poller);
	curl_global_cleanup();
	return status != 0;
}
