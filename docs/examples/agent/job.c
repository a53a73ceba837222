/*
 * The graph of one item:
 *
 *	sweep > scan > record > apply > announce > retire
 *
 * Running the plan again is harmless, so its actions need no journal. The announcement does: if the
 * agent dies once the files are right, the next plan changes nothing, and only the journal knows
 * that a change is still to be announced.
 */
#include "job.h"

#include "files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MANIFEST "manifest"
#define JOURNAL "journal"
#define TIMEOUT_NS (300 * DGR_SECOND)

static int remove_partial(int folder, const char *file, const char *stem, void *arg)
{
	(void)stem;
	(void)arg;
	return unlinkat(folder, file, 0) < 0 ? -errno : 0;
}

/* The resume action: clear away what a crash or a failure left half written. */
static int64_t sweep(struct dgr_task *task, void *job)
{
	(void)task;
	return folder_each(((struct job *)job)->folder, PARTIAL_SUFFIX, remove_partial, NULL);
}

static int64_t scan(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	(void)task;
	return plan_make(&job->plan, job->folder, job->description, &job->error);
}

/* From here on a restart finishes the job, whether or not the item is sent again. */
static int64_t record(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	if (job->manifest)
		return file_replace(task, job->folder, MANIFEST, job->manifest);
	return file_remove(task, job->folder, MANIFEST);
}

/* The plan's actions are this one's children, and it counts as a change only if one of them is. */
static int64_t apply(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	return dgr_task_child(task, job->plan.graph, &job->plan);
}

static int64_t sync_changes(struct dgr_task *task, int64_t result, void *arg)
{
	struct job *job = arg;

	if (result < 0)
		return result;
	io_uring_prep_fsync(dgr_task_sqe(task), job->node->changes, IORING_FSYNC_DATASYNC);
	return DGR_PENDING;
}

static int64_t announce(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	dgr_task_then(task, sync_changes, job);
	return dgr_task_write_all(task, job->node->changes, job->announcement,
				  strlen(job->announcement), -1, NULL);
}

/* Nothing is left to remember, so the journal can go while its run still has it open. */
static int64_t retire(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	(void)task;
	unlinkat(job->folder, JOURNAL ".rewrite", 0); /* a crash may have left one */
	if (unlinkat(job->folder, JOURNAL, 0) < 0 ||
	    unlinkat(job->node->root, job->folder_name, AT_REMOVEDIR) < 0)
		return -errno;
	return 0;
}

enum { SWEEP, SCAN, RECORD, APPLY, ANNOUNCE, RETIRE };

static const struct step {
	const char *name;
	dgr_action_fn *fn;
	bool blocks;
	bool journaled;
} steps[] = {
	[SWEEP] = { "sweep", sweep, .blocks = true },
	[SCAN] = { "scan", scan, .blocks = true },
	[RECORD] = { "record", record, .journaled = false },
	[APPLY] = { "apply", apply, .journaled = true },
	[ANNOUNCE] = { "announce", announce, .journaled = true },
	[RETIRE] = { "retire", retire, .blocks = true },
};

static int64_t take_step(struct dgr_task *task, void *job)
{
	const struct step *step = &steps[dgr_task_action(task)];

	return step->blocks ? dgr_task_blocking(task, step->fn, job) : step->fn(task, job);
}

static int add_step(struct dgr_graph *graph, struct job *job, int id)
{
	const char *work = job->manifest ?: "";
	int result = dgr_graph_add(graph, steps[id].name, take_step, job);

	if (result < 0)
		return result;
	if (id == SWEEP)
		return dgr_action_set_resume_only(graph, id);
	result = (id == ANNOUNCE ? dgr_graph_on_change : dgr_graph_require)(graph, id, id - 1);
	if (result || !steps[id].journaled)
		return result;
	return dgr_action_set_journaled(graph, id, work, strlen(work));
}

int job_start(struct dgr_item *item, void *arg)
{
	struct job *job = item->payload;
	struct dgr_run_opts opts = { .sz = sizeof(opts),
				     .timeout_ns = TIMEOUT_NS,
				     .journal = job->journal };
	struct dgr_graph *graph = NULL;
	int err = dgr_graph_new(&graph);

	(void)arg;
	for (int id = 0; id <= (job->manifest ? ANNOUNCE : RETIRE); id++)
		err = err ?: add_step(graph, job, id);
	err = err ?: dgr_graph_seal(graph);
	err = err ?: dgr_item_run(item, graph, &opts);
	dgr_graph_free(graph);
	return err;
}

static void forget_attempt(struct job *job)
{
	plan_clear(&job->plan);
	dgr_journal_free(job->journal);
	job->journal = NULL;
	if (job->folder >= 0)
		close(job->folder);
	job->folder = -1;
	job->error.text[0] = '\0';
}

int job_prepare(struct dgr_item *item, void *arg)
{
	struct job *job = item->payload;
	struct dgr_journal_opts opts = { .sz = sizeof(opts), .error = &job->error };
	int root = job->node->root;
	char path[PATH_MAX];

	(void)arg;
	forget_attempt(job);
	if (mkdirat(root, job->folder_name, 0777) == 0 ? fsync(root) < 0 : errno != EEXIST)
		return -errno;
	job->folder = openat(root, job->folder_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (job->folder < 0)
		return -errno;
	if (snprintf(path, sizeof(path), "%s/%s/" JOURNAL, job->node->path, job->folder_name) >=
	    PATH_MAX)
		return -ENAMETOOLONG;
	return dgr_journal_open(path, &opts, &job->journal);
}

const char *job_failure(struct job *job, const struct dgr_run *run, int status)
{
	struct dgr_report *report = NULL;
	const struct dgr_entry *entry;

	if (job->error.text[0])
		return job->error.text;
	if (status != DGR_FAILED || dgr_report_new(run, &report) < 0)
		return dgr_strerror(status);
	/* Children follow their parent, so the last to have failed is a cause and not an effect. */
	for (int i = 0; (entry = dgr_report_entry(report, i)); i++)
		if (entry->record.state == DGR_STATE_FAILED)
			explain(&job->error, 0, "%s: %s", entry->path,
				dgr_strerror(entry->record.result));
	dgr_report_free(report);
	return job->error.text;
}

struct job *job_new(const struct node *node, const char *key, uint64_t version,
		    const char *description)
{
	struct job *job = malloc(sizeof(*job));

	if (!job)
		return NULL;
	*job = (struct job){ .node = node, .version = version, .description = "", .folder = -1 };
	snprintf(job->folder_name, sizeof(job->folder_name), "%s" APP_SUFFIX, key);
	snprintf(job->announcement, sizeof(job->announcement), "%s %" PRIu64 "\n", key,
		 description ? version : 0);
	if (!description)
		return job;
	if (asprintf(&job->manifest, "%" PRIu64 "\n%s", version, description) < 0) {
		free(job);
		return NULL;
	}
	job->description = strchr(job->manifest, '\n') + 1;
	return job;
}

uint64_t parse_version(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	errno = 0;

	uint64_t version = strtoull(text, NULL, 10);

	return errno || (text[digits] && text[digits] != '\n') ? 0 : version;
}

int job_recover(const struct node *node, const char *key, struct job **out)
{
	char path[MAX_NAME + sizeof(APP_SUFFIX "/" MANIFEST)];
	char *manifest;

	snprintf(path, sizeof(path), "%s" APP_SUFFIX "/" MANIFEST, key);

	int err = file_read(node->root, path, &manifest);

	if (err == -ENOENT) {
		/* At version 0, which no item has: an add that follows must not be dropped. */
		*out = job_new(node, key, 0, NULL);
		return *out ? 0 : -ENOMEM;
	}
	if (err)
		return err;

	uint64_t version = parse_version(manifest);
	const char *line_end = strchr(manifest, '\n');

	if (!version || !line_end)
		err = -EBADMSG;
	else if (!(*out = job_new(node, key, version, line_end + 1)))
		err = -ENOMEM;
	free(manifest);
	return err;
}

void job_free(struct job *job)
{
	forget_attempt(job);
	free(job->manifest);
	free(job);
}
