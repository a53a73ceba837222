/* Reads /proc by a live thread's id, under which it shows the same as by the process's. */
#include "target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <dagring/base.h>

#include "memory.h"

void target_find_thread(struct target *target)
{
	char path[32 + NAME_MAX], program[1];

	snprintf(path, sizeof(path), "/proc/%d/task", target->pid);

	DIR *threads = opendir(path);

	if (!threads)
		return;
	for (const struct dirent *thread; (thread = readdir(threads));) {
		if (*thread->d_name == '.')
			continue;
		snprintf(path, sizeof(path), "/proc/%s/exe", thread->d_name);
		if (readlink(path, program, sizeof(program)) >= 0 || errno != ENOENT) {
			target->thread = (pid_t)strtol(thread->d_name, NULL, 10);
			break;
		}
	}
	closedir(threads);
}

void target_open(struct target *target, pid_t pid)
{
	*target = (struct target){ .pid = pid,
				   .thread = pid,
				   .exit_fd = (int)syscall(SYS_pidfd_open, pid, 0) };
	if (target->exit_fd >= 0)
		target_find_thread(target);
	else if (errno == ESRCH)
		errx(EXIT_FAILURE, "there is no process %d; give its id as ps shows it here", pid);
	else if (errno == EINVAL || errno == ENOENT)
		errx(EXIT_FAILURE, "%d is a thread; give the Tgid from /proc/%d/status", pid, pid);
	else
		err(EXIT_FAILURE, "cannot watch process %d", pid);
}

static FILE *open_proc(pid_t thread, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", thread, name);
	return fopen(path, "re");
}

int64_t clock_offset_ns_of(pid_t thread)
{
	FILE *offsets = open_proc(thread, "timens_offsets");
	int64_t seconds = 0, ns = 0;

	if (!offsets)
		return 0; /* a kernel without time namespaces */
	if (fscanf(offsets, "%*s %" SCNd64 " %" SCNd64, &seconds, &ns) != 2)
		seconds = ns = 0;
	fclose(offsets);
	return seconds * (int64_t)DGR_SECOND + ns;
}

void target_visit_mappings(const struct target *target, mapping_fn *fn, void *arg)
{
	FILE *maps = open_proc(target->thread, "maps");
	char *line = NULL;
	size_t size;

	if (!maps && (errno == EPERM || errno == EACCES))
		errx(EXIT_FAILURE,
		     "not permitted to look into process %d; run dagring-trace as root or with "
		     "CAP_SYS_PTRACE",
		     target->pid);
	if (!maps)
		return;
	while (getline(&line, &size, maps) > 0) {
		struct mapping mapping;
		int path_at = 0;

		line[strcspn(line, "\n")] = '\0';
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64 " %n",
			   &mapping.from, &mapping.to, mapping.mode, &mapping.inode, &path_at) != 4)
			continue;
		mapping.path = line + path_at;
		fn(&mapping, arg);
	}
	free(line);
	fclose(maps);
}

static int open_if_inode(const char *path, uint64_t inode)
{
	int fd = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || (!fstat(fd, &status) && status.st_ino == inode))
		return fd;
	close(fd);
	return -1;
}

/*
 * map_files gives the inode even if it has been deleted or replaced, but needs a capability of its
 * own. Without that the file is found by its name in the target's root, or as its program.
 */
int target_open_mapped(const struct target *target, const struct mapping *mapping)
{
	char path[PATH_MAX + 32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->thread,
		 mapping->from, mapping->to);
	if ((fd = open(path, O_PATH | O_CLOEXEC)) >= 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/%d/root%s", target->thread, mapping->path);
	if ((fd = open_if_inode(path, mapping->inode)) >= 0)
		return fd;
	snprintf(path, sizeof(path), "/proc/%d/exe", target->thread);
	return open_if_inode(path, mapping->inode);
}
