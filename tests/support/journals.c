/* Scratch journal files. Any error fails the test. */
#include "support/journals.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

size_t size_of(const char *path)
{
	struct stat status;

	assert_ok(stat(path, &status));
	return (size_t)status.st_size;
}

struct contents contents_of(const char *path)
{
	size_t size = size_of(path);
	struct contents contents = { malloc(size + 1), size };
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	assert_int_equal(read(fd, contents.data, size), size);
	assert_ok(close(fd));
	return contents;
}

void write_contents(const char *path, const void *data, size_t size)
{
	/* Not O_TRUNC, which ext4 answers with a flush. */
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	assert_int_equal(write(fd, data, size), size);
	assert_ok(ftruncate(fd, (off_t)size));
	assert_ok(close(fd));
}

void assert_contents(const char *path, const void *data, size_t size)
{
	struct contents contents = contents_of(path);

	assert_int_equal(contents.size, size);
	assert_memory_equal(contents.data, data, size);
	free(contents.data);
}

char *journal_path_new(void)
{
	char *folder = temp_folder_new(), *path = NULL;

	assert_true(asprintf(&path, "%s/journal", folder) > 0);
	free(folder);
	return path;
}

void journal_path_free(char *path)
{
	temp_folder_free(dirname(path));
}

struct dgr_journal *open_journal(const char *path, const struct dgr_journal_opts *opts)
{
	struct dgr_journal *journal = NULL;

	assert_ok(dgr_journal_open(path, opts, &journal));
	return journal;
}

int add_journaled(struct dgr_graph *graph, const char *name, dgr_action_fn *fn, void *arg)
{
	int id = dgr_graph_add(graph, name, fn, arg);

	assert_ok(dgr_action_set_journaled(graph, id, NULL, 0));
	return id;
}

struct play *journaled_play(const char *text)
{
	struct play *play = play_new(text);

	for (int id = 0; id < dgr_graph_size(play->graph); id++)
		if (dgr_action_name(play->graph, id)[0] != '_')
			assert_ok(dgr_action_set_journaled(play->graph, id, NULL, 0));
	return play;
}

int run_journaled(struct dgr_executor *executor, struct dgr_graph *graph, const char *path)
{
	struct dgr_journal *journal = open_journal(path, NULL);
	struct dgr_run *run = start_run(executor, graph, OPTS(run, .journal = journal));

	dgr_journal_free(journal);
	return finish_run(run);
}
