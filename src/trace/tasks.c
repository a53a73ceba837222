/* Finds each executor by the page that holds its layout, and walks it with the library's code. */
#include "tasks.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "inspect/walk.h"
#include "memory.h"

/* Several executors' pages may be adjacent, and the kernel then shows them as one mapping. */
#define MOST_PAGES 64

struct search {
	struct tasks *tasks;
	struct peek peek;
	uint64_t now_ns;
	int error; /* -ENOENT until an executor is found */
};

static void try_mapping(const struct mapping *mapping, void *arg)
{
	struct search *search = arg;
	uint64_t page = (uint64_t)getpagesize();

	if (mapping->inode || strcmp(mapping->mode, "rw-p") != 0 ||
	    mapping->to - mapping->from > MOST_PAGES * page)
		return;
	for (uint64_t at = mapping->from; at < mapping->to; at += page) {
		int error =
			walk_executor(&search->tasks->census, &search->peek, at, search->now_ns);

		if (search->error == -ENOENT || (error && error != -ENOENT))
			search->error = error;
	}
}

static const char *explain(int error)
{
	if (error == -ENOMEM)
		allocated(NULL);
	if (error == -ENOENT || error == -ESRCH)
		return "it has no dagring executor now, or its library is too old to list tasks";
	if (error == -EPROTO)
		return "its library lays tasks out in another way; use the dagring-trace of that "
		       "release";
	if (error == -EPERM || error == -EACCES)
		return "its memory may not be read; run dagring-trace as root or with "
		       "CAP_SYS_PTRACE";
	return error ? strerror(-error) : NULL;
}

/* By its path, or as the table of actions names it. */
static bool is_action(const struct census *census, const struct sighting *task, const char *action)
{
	const char *graph = census_text(census, task->graph);
	size_t length = strlen(graph);

	return !strcmp(action, census_text(census, task->path)) ||
	       (!strncmp(action, graph, length) && (!length || action[length] == '/') &&
		!strcmp(action + length + (length > 0), census_text(census, task->action)));
}

void tasks_init(struct tasks *tasks, const struct target *target, const struct options *options,
		enum likeness likeness)
{
	struct search search = { .tasks = tasks, .error = -ENOENT };
	struct census *census = &tasks->census;

	*tasks = (struct tasks){ .target = target };
	if (peek_init(&search.peek, target->thread))
		allocated(NULL);
	search.now_ns = clock_coarse() + (uint64_t)(clock_offset_ns_of(target->thread) -
						    clock_offset_ns_of(getpid()));
	target_visit_mappings(target, try_mapping, &search);
	peek_fini(&search.peek);
	tasks->trouble = explain(search.error);

	census_merge(census, SAME_TASK);
	for (size_t i = 0; i < census->tasks.count; i++) {
		const struct sighting *task = &census->tasks.items[i];

		if (task->age_ns >= options->stuck_ns &&
		    (!options->action || is_action(census, task, options->action)))
			census->tasks.items[tasks->count++] = *task;
	}
	census->tasks.count = tasks->count;
	census_merge(census, likeness);
}

void tasks_fini(struct tasks *tasks)
{
	census_fini(&tasks->census);
}

void tasks_name_file(const struct tasks *tasks, const struct sighting *task, struct printable *name)
{
	char link[64], file[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/fd/%d", tasks->target->thread, task->number);
	if (strcmp(census_text(&tasks->census, task->unit), "fd") != 0 ||
	    readlink(link, file, sizeof(file) - 1) < 0)
		*file = '\0';
	printable_init(name, file);
}
