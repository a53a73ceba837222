/* Opens and closes the files that describe a run. */
#include "cli/run/artifacts.h"

#include "cli/base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool has_path(const struct stat *file, const char *path)
{
	struct stat other;

	return path && stat(path, &other) == 0 && same_file(file, &other);
}

/* What else the existing file is to this run, or NULL. */
static const char *other_role(const struct stat *file, enum artifact_kind kind,
			      const struct options *options, const struct plan *plan)
{
	for (size_t i = 0; i < plan->files->len; i++)
		if (has_path(file, ((struct plan_file *)plan->files->pdata[i])->source.path))
			return "a plan";
	for (enum artifact_kind earlier = 0; earlier < kind; earlier++)
		if (has_path(file, options->artifacts[earlier]))
			return "named by another option";
	return has_path(file, options->journal) ? "the journal" : NULL;
}

/* Such as /dev/stderr, which may be a log that is being appended to. */
static bool is_standard_stream(FILE *file)
{
	struct stat status;

	return file == stdout ||
	       (fstat(fileno(file), &status) == 0 && has_path(&status, "/proc/self/fd/2"));
}

static bool cannot_write(const char *path, const char *why)
{
	complain("cannot write '%s': %s", path, why);
	return false;
}

static bool open_one(struct artifacts *artifacts, enum artifact_kind kind,
		     const struct options *options, const struct plan *plan)
{
	const char *path = options->artifacts[kind], *role;
	struct stat file;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
		if (artifacts->uses_stdout)
			return cannot_write(path, "only one option can have standard output");
		artifacts->uses_stdout = true;
		artifacts->files[kind] = stdout;
		return true;
	}
	/* Appending creates the file, but does not empty it. */
	artifacts->files[kind] = fopen(path, "ae");
	if (!artifacts->files[kind] || fstat(fileno(artifacts->files[kind]), &file) < 0)
		return cannot_write(path, strerror(errno));
	role = S_ISREG(file.st_mode) ? other_role(&file, kind, options, plan) : NULL;
	if (role)
		complain("will not overwrite '%s': it is %s", path, role);
	return !role;
}

bool artifacts_open(struct artifacts *artifacts, const struct options *options,
		    const struct plan *plan)
{
	for (enum artifact_kind kind = 0; kind < ARTIFACT_COUNT; kind++)
		if (options->artifacts[kind] && !open_one(artifacts, kind, options, plan))
			return false;
	/* An earlier run's report must not pass for this one's, even if this one is killed. */
	for (enum artifact_kind kind = 0; kind < ARTIFACT_COUNT; kind++) {
		FILE *file = artifacts->files[kind];

		if (file && !is_standard_stream(file) && ftruncate(fileno(file), 0) < 0 &&
		    errno != EINVAL)
			return cannot_write(options->artifacts[kind], strerror(errno));
	}
	return true;
}

bool artifact_close(struct artifacts *artifacts, enum artifact_kind kind, const char *path)
{
	FILE *file = artifacts->files[kind];

	artifacts->files[kind] = NULL;
	if (!file || file == stdout)
		return true;

	bool failed = ferror(file);

	return (fclose(file) == 0 && !failed) || cannot_write(path, strerror(errno));
}
