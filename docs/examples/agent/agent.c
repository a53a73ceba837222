/*
 * agent ROOT
 *
 * A node agent: it keeps applications under ROOT as the lines on its standard input ask,
 *
 *	add KEY VERSION RESOURCE; RESOURCE; ...
 *	update KEY VERSION RESOURCE; RESOURCE; ...
 *	delete KEY VERSION
 *
 * and answers each on its standard output, with the first three words and one of "done",
 * "superseded", "duplicate" and "failed: why". A bad line gets "line N refused: why". It ends when
 * its input has, and may be killed at any instant: started again, it resumes every application.
 * The sender then repeats, in order, from the first item that had no answer.
 */
#include "files.h"
#include "job.h"

#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The most items in hand. It bounds memory and descriptors: past it, the input waits. */
#define WINDOW 128
#define MAX_LINE 65536
#define ATTEMPTS 3
#define RETRY_DELAY_NS (50 * DGR_MS)

static const char *const kinds[] = {
	[DGR_ITEM_ADD] = "add",
	[DGR_ITEM_UPDATE] = "update",
	[DGR_ITEM_DELETE] = "delete",
	[DGR_ITEM_RESUME] = "resume",
};

struct agent {
	struct node node;
	struct dgr_inbox *inbox;
	sem_t room;
	uint64_t line_number;
};

static void answer(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	const char *word = "failed: ";
	const char *cause = "";

	(void)arg;
	if (status == 0)
		word = "done";
	else if (!run && status == DGR_SUPERSEDED)
		word = "superseded";
	else if (!run && status == DGR_DROPPED)
		word = "duplicate";
	else if (item->attempts < ATTEMPTS &&
		 dgr_item_retry(item, RETRY_DELAY_NS << item->attempts) == 0)
		return;
	else
		cause = job_failure(item->payload, run, status);
	printf("%s %s %" PRIu64 " %s%s\n", kinds[item->kind], item->key, item->version, word,
	       cause);
}

static void release(struct dgr_item *item, void *arg)
{
	struct agent *agent = arg;

	job_free(item->payload);
	sem_post(&agent->room);
}

static void must(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, dgr_strerror(result));
}

static void take_room(struct agent *agent)
{
	while (sem_wait(&agent->room) < 0)
		;
}

/* The recovery listing calls this for each application that exists. */
static int recover(int root, const char *folder, const char *key, void *arg)
{
	struct agent *agent = arg;
	struct job *job;

	(void)root;
	if (!is_name(key))
		return 0;

	int result = job_recover(&agent->node, key, &job);

	/* One damaged application must not keep the others down. Its next item repairs it. */
	if (result < 0) {
		warnx("%s is not resumed: its manifest: %s", folder, dgr_strerror(result));
		return 0;
	}
	take_room(agent);
	return dgr_inbox_recover(agent->inbox, key, strlen(key), job->version, job);
}

/*
 * Recovery lasts until the agent would have to wait, for input or for room. So what the sender has
 * queued up during the restart is held, and what is already in place is dropped as a duplicate.
 */
static void about_to_wait(struct agent *agent)
{
	must(dgr_inbox_end_recovery(agent->inbox), "ending recovery");
}

static int check_description(const char *description, struct dgr_error *error)
{
	struct plan plan = { 0 };
	int result = plan_make(&plan, -1, description, error);

	plan_clear(&plan);
	return result;
}

static int post(struct agent *agent, char *rest, struct dgr_error *error)
{
	const char *verb = strtok_r(NULL, BLANKS, &rest);
	const char *key = strtok_r(NULL, BLANKS, &rest) ?: "";
	uint64_t version = parse_version(strtok_r(NULL, BLANKS, &rest) ?: "");
	enum dgr_item_kind kind = DGR_ITEM_ADD;

	if (!verb)
		return 0;
	while (kind < DGR_ITEM_RESUME && strcmp(verb, kinds[kind]) != 0)
		kind++;
	if (kind == DGR_ITEM_RESUME)
		return explain(error, -EINVAL, "'%s' is not add, update or delete", verb);
	if (!is_name(key))
		return explain(error, -EINVAL, "a key is up to %d letters, digits, - and _",
			       MAX_NAME);
	if (!version)
		return explain(error, -EINVAL, "a version is a number from 1");
	if (kind == DGR_ITEM_DELETE && rest[strspn(rest, BLANKS)])
		return explain(error, -EINVAL, "a delete lists no resources");
	if (check_description(rest, error) < 0)
		return -EINVAL;

	struct job *job =
		job_new(&agent->node, key, version, kind == DGR_ITEM_DELETE ? NULL : rest);

	if (sem_trywait(&agent->room) < 0) {
		about_to_wait(agent);
		take_room(agent);
	}
	must(job ? dgr_inbox_post(agent->inbox, key, strlen(key), version, kind, job) : -ENOMEM,
	     "posting");
	return 0;
}

/* @line is its first MAX_LINE bytes. */
static void take_line(struct agent *agent, char *line, size_t length)
{
	struct dgr_error error;

	agent->line_number++;
	line[length < MAX_LINE ? length : MAX_LINE] = '\0';
	if (length > MAX_LINE)
		explain(&error, 0, "it has more than %d bytes", MAX_LINE);
	else if (strlen(line) < length)
		explain(&error, 0, "it has a zero byte");
	else if (post(agent, line, &error) == 0)
		return;
	printf("line %" PRIu64 " refused: %s\n", agent->line_number, error.text);
}

static void read_input(struct agent *agent)
{
	static char line[MAX_LINE + 1];
	static char chunk[MAX_LINE];
	size_t length = 0;
	ssize_t got;

	do {
		if (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) == 0)
			about_to_wait(agent);
		got = read(STDIN_FILENO, chunk, sizeof(chunk));
		must(got < 0 ? -errno : 0, "standard input");
		for (ssize_t i = 0; i < got; i++) {
			if (chunk[i] == '\n') {
				take_line(agent, line, length);
				length = 0;
			} else if (length++ < MAX_LINE) {
				line[length - 1] = chunk[i];
			}
		}
	} while (got > 0);
	/* The sender may have died part way, and half a description would delete the other half. */
	if (length)
		printf("line %" PRIu64 " refused: it has no line end\n", agent->line_number + 1);
}

static void open_node(struct node *node, const char *path)
{
	node->path = path;
	node->root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (node->root < 0)
		err(2, "%s", path);
	if (flock(node->root, LOCK_EX | LOCK_NB) < 0)
		err(2, "%s: cannot lock it; is another agent using it", path);
	node->changes =
		openat(node->root, CHANGES_FILE, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	if (node->changes < 0 || fsync(node->root) < 0)
		err(2, "%s/" CHANGES_FILE, path);
}

int main(int argc, char **argv)
{
	static struct agent agent;
	struct dgr_inbox_opts opts = {
		.sz = sizeof(opts),
		.capacity = WINDOW,
		.flags = DGR_INBOX_COALESCE | DGR_INBOX_RECOVER | DGR_INBOX_ORDERED,
		.prepare = job_prepare,
		.start = job_start,
		.outcome = answer,
		.release = release,
		.arg = &agent,
	};
	struct dgr_executor *executor;
	struct dgr_error error;

	if (argc != 2)
		errx(2, "usage: agent ROOT");
	setlinebuf(stdout);
	open_node(&agent.node, argv[1]);
	sem_init(&agent.room, 0, WINDOW);
	if (plan_executor_new(&executor, &error) < 0)
		errx(2, "%s", error.text);
	must(dgr_inbox_new(executor, &opts, &agent.inbox), "the inbox");
	must(folder_each(agent.node.root, APP_SUFFIX, recover, &agent), argv[1]);
	read_input(&agent);
	must(dgr_inbox_drain(agent.inbox), "draining");
	dgr_inbox_free(agent.inbox);
	dgr_executor_free(executor);
	return ferror(stdout) ? 1 : 0;
}
