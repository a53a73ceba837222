/* A handler for a second listener, which tells of the executor: /metrics and /tasks. */
#include "server.h"

#include <stdlib.h>
#include <string.h>

static bool asks_for(const struct message *request, const char *path)
{
	char line[32];
	size_t size = (size_t)snprintf(line, sizeof(line), "GET %s ", path);

	return request->size >= size && !memcmp(request->data, line, size);
}

/* On the blocking pool, since this visits every connection's task. The close ends the body. */
static int64_t write_page(struct dgr_task *task, void *arg)
{
	struct exchange *exchange = arg;
	struct dgr_executor *executor = exchange->server->executor;
	char *reply = NULL;
	size_t size;
	FILE *page = open_memstream(&reply, &size);

	(void)task;
	if (!page)
		return -ENOMEM;
	fputs("HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
	      "Connection: close\r\n\r\n",
	      page);

	int err = asks_for(&exchange->request, "/tasks")
			  ? dgr_executor_write_tasks(executor, page)
			  : dgr_executor_write_metrics(executor, page);

	if (!fclose(page) && !err)
		exchange_answer(exchange, reply, size, false);
	free(reply);
	return err;
}

static int64_t page_written(struct dgr_task *task, int64_t result, void *exchange)
{
	(void)task;
	return exchange_end(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, dgr_strerror(result));
}

int64_t monitor(struct dgr_task *task, void *arg)
{
	struct exchange *exchange = arg;

	if (!asks_for(&exchange->request, "/metrics") && !asks_for(&exchange->request, "/tasks"))
		return exchange_end(exchange, HTTP_STATUS_NOT_FOUND, "Get /metrics or /tasks.\n");
	dgr_task_then(task, page_written, exchange);
	return dgr_task_blocking(task, write_page, exchange);
}
