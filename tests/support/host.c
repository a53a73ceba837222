/* The process as /proc shows it, temporary folders and forked children. */
#include "support/test.h"

#include <dirent.h>
#include <ftw.h>
#include <signal.h>
#include <sys/wait.h>

/* List the entries of @path that are numbers and that @wanted accepts. */
static int list_numbers(const char *path, bool (*wanted)(DIR *dir, int number), int *numbers)
{
	DIR *dir = opendir(path);
	int count = 0;

	assert_non_null(dir);
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		int number = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] == '.' || !wanted(dir, number))
			continue;
		if (numbers) {
			assert_true(count < MAX_LISTED);
			numbers[count] = number;
		}
		count++;
	}
	if (dir)
		closedir(dir);
	return count;
}

/* Copy what follows "@field:" in a thread's status. Return false if the thread has gone. */
static bool read_status(pid_t thread, const char *field, char value[static 256])
{
	char path[64], line[512], format[64];
	bool found = false;

	snprintf(path, sizeof(path), "/proc/self/task/%d/status", thread);
	snprintf(format, sizeof(format), "%s: %%255s", field);
	FILE *file = fopen(path, "re");

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = sscanf(line, format, value) == 1;
	fclose(file);
	return found;
}

static bool is_not_the_listing(DIR *dir, int descriptor)
{
	return descriptor != dirfd(dir);
}

static bool is_named(pid_t thread, const char *prefix)
{
	char name[256];

	return read_status(thread, "Name", name) && strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_io_thread(DIR *dir, int thread)
{
	(void)dir;
	return is_named(thread, "iou-") || is_named(thread, "dagring/io");
}

static bool is_user_thread(DIR *dir, int thread)
{
	return !is_io_thread(dir, thread) && is_named(thread, "");
}

static bool is_library_thread(DIR *dir, int thread)
{
	return !is_io_thread(dir, thread) && is_named(thread, "dagring/");
}

int list_descriptors(int *descriptors)
{
	return list_numbers("/proc/self/fd", is_not_the_listing, descriptors);
}

int list_threads(pid_t *threads)
{
	return list_numbers("/proc/self/task", is_user_thread, threads);
}

int list_io_threads(pid_t *threads)
{
	return list_numbers("/proc/self/task", is_io_thread, threads);
}

int list_library_threads(pid_t *threads)
{
	return list_numbers("/proc/self/task", is_library_thread, threads);
}

int count_descriptors(void)
{
	return list_descriptors(NULL);
}

unsigned long long thread_status(pid_t thread, const char *field, int base)
{
	char value[256] = "";

	assert_true(read_status(thread, field, value));
	return strtoull(value, NULL, base);
}

char *temp_folder_new(void)
{
	const char *parent = getenv("TMPDIR");
	char *path = NULL;

	assert_true(asprintf(&path, "%s/dagring-test-XXXXXX", parent ? parent : "/tmp") > 0);
	assert_non_null(mkdtemp(path));
	return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

void temp_folder_free(char *path)
{
	int err = nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);

	free(path);
	assert_ok(err);
}

int in_child(int (*fn)(void *arg), void *arg)
{
	int status = 0;

	fflush(NULL);
	pid_t child = fork();

	assert_true(child >= 0);
	if (child == 0) {
		/* Otherwise cmocka would go on, in the child, to the remaining tests. */
		static const int caught[] = { SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS };

		for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
			signal(caught[i], SIG_DFL);
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		guard_against_hangs();
		_exit(fn(arg));
	}
	while (waitpid(child, &status, 0) < 0)
		assert_int_equal(errno, EINTR);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
