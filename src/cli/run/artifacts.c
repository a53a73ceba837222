/* A file is written beside its target and renamed. Until the run has ended, nothing is created. */
#include "cli/run/artifacts.h"

#include "cli/base/streams.h"
#include "cli/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS_FOLLOWED 40

static bool is_same_file(const char *path, const char *other_path)
{
	struct stat one, other;

	return other_path && (strcmp(path, other_path) == 0 ||
			      (stat(path, &one) == 0 && stat(other_path, &other) == 0 &&
			       one.st_dev == other.st_dev && one.st_ino == other.st_ino));
}

/* If the run also reads or writes the target as something else, says as what; else NULL. */
static const char *other_role(const struct artifacts *artifacts, enum artifact_kind kind,
			      const struct options *options, const struct plan *plan)
{
	const char *target = artifacts->of[kind].target;

	for (size_t i = 0; i < plan->files->len; i++)
		if (is_same_file(target, ((struct plan_file *)plan->files->pdata[i])->source.path))
			return "a plan";
	for (enum artifact_kind earlier = 0; earlier < kind; earlier++)
		if (is_same_file(target, artifacts->of[earlier].target))
			return "named by another option";
	return is_same_file(target, options->journal) ? "the journal" : NULL;
}

static bool cannot_write(const struct artifact *artifact, const char *why)
{
	complain("cannot write '%s': %s", artifact->path, why);
	return false;
}

/* As realpath(), but the file need not exist. Returns NULL unless it could be written. */
static char *find_target(const char *given)
{
	g_autofree char *path = g_strdup(given);

	for (int links = 0; links < MAX_LINKS_FOLLOWED; links++) {
		g_autofree char *name = g_path_get_basename(path),
				*above = g_path_get_dirname(path);
		g_autofree char *link = g_file_read_link(path, NULL);
		char folder[PATH_MAX];

		if (!*path)
			errno = ENOENT;
		if (!*path || !realpath(above, folder))
			return NULL;
		g_free(path);
		path = link && *link == '/' ? g_strdup(link)
					    : g_build_filename(folder, link ?: name, NULL);
		if (link)
			continue;
		if (access(path, W_OK) < 0 && (errno != ENOENT || access(folder, W_OK) < 0))
			return NULL;
		return g_steal_pointer(&path);
	}
	errno = ELOOP;
	return NULL;
}

static bool open_one(struct artifacts *artifacts, enum artifact_kind kind,
		     const struct options *options, const struct plan *plan)
{
	struct artifact *artifact = &artifacts->of[kind];
	const char *path = artifact->path = options->artifacts[kind], *role;
	struct stat file;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
		if (artifacts->uses_stdout)
			return cannot_write(artifact, "only one option can have standard output");
		artifacts->uses_stdout = true;
		artifact->stream = standard_output();
		return true;
	}
	/* Standard error may be a log that is being appended to. */
	if ((stat(path, &file) == 0 && !S_ISREG(file.st_mode)) ||
	    g_str_has_prefix(path, "/dev/fd/") || is_same_file(path, "/proc/self/fd/2"))
		return (artifact->stream = fopen(path, "ae")) ||
		       cannot_write(artifact, strerror(errno));
	artifact->target = find_target(path);
	if (!artifact->target)
		return cannot_write(artifact, strerror(errno));
	role = other_role(artifacts, kind, options, plan);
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
	return true;
}

void artifacts_close(struct artifacts *artifacts)
{
	for (struct artifact *one = artifacts->of; one < artifacts->of + ARTIFACT_COUNT; one++) {
		if (one->stream && one->stream != standard_output())
			fclose(one->stream);
		g_free(one->target);
	}
}

struct contents {
	artifact_writer *write;
	enum artifact_kind kind;
	void *arg;
};

/* Closes @file, which is NULL if it could not be opened. On failure errno says why. */
static bool fill(FILE *file, const struct contents *contents)
{
	if (!file)
		return false;
	contents->write(file, contents->kind, contents->arg);

	bool failed = ferror(file);

	return fclose(file) == 0 && !failed;
}

static bool replace(const char *target, const struct contents *contents)
{
	g_autofree char *folder = g_path_get_dirname(target);
	g_autofree char *draft = g_build_filename(folder, ".dagring-XXXXXX", NULL);
	int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0666);
	struct stat old;

	if (fd >= 0 && stat(target, &old) == 0)
		fchmod(fd, old.st_mode & ACCESSPERMS);
	if (fd >= 0 && fill(fdopen(fd, "w"), contents) && rename(draft, target) == 0)
		return true;

	int error = errno;

	if (fd >= 0)
		unlink(draft);
	errno = error;
	/* The file is mounted on its own, or only it may be written and not its folder. */
	return (error == EBUSY || error == EACCES || error == EPERM || error == EROFS) &&
	       fill(fopen(target, "we"), contents);
}

bool artifacts_write(struct artifacts *artifacts, bool on_stdout, artifact_writer *write, void *arg)
{
	bool ok = true;

	for (enum artifact_kind kind = 0; kind < ARTIFACT_COUNT; kind++) {
		struct artifact *artifact = &artifacts->of[kind];
		struct contents contents = { write, kind, arg };

		if (!artifact->path || (artifact->stream == standard_output()) != on_stdout)
			continue;
		if (on_stdout)
			write(artifact->stream, kind, arg);
		else if (artifact->target ? !replace(artifact->target, &contents)
					  : !fill(g_steal_pointer(&artifact->stream), &contents))
			ok = cannot_write(artifact, strerror(errno));
	}
	return ok;
}
