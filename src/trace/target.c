/*
 * Finds the probes in a process by trying every file that it has mapped to execute. A file is
 * opened through /proc/PID/map_files, which gives the very inode that is mapped, whether it has
 * been deleted, replaced or mounted in another namespace. Probe notes outlive strip(1).
 */
#include "target.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <dagring/base.h>

#include "memory.h"
#include "shortcut.h"

#define PROBES 3
#define FIRST_END_PROBE 1

struct mapped_file {
	struct mapped_file *next;
	dev_t device;
	ino_t inode;
	struct bpf_link *links[PROBES];
	int shortcut; /* a link in place of those of the end probes, or -1 */
};

void target_open(struct target *target, pid_t pid)
{
	*target = (struct target){ .pid = pid, .exit_fd = pidfd_open(pid, 0) };
	if (target->exit_fd >= 0)
		return;
	if (errno == ESRCH)
		errx(EXIT_FAILURE, "there is no process %d; give its id as ps shows it here", pid);
	if (errno == EINVAL || errno == ENOENT)
		errx(EXIT_FAILURE, "%d is a thread; give the Tgid from /proc/%d/status", pid, pid);
	kernel_refused("watch the process", -errno);
}

static FILE *open_proc(const struct target *target, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", target->pid, name);
	return fopen(path, "re");
}

int64_t target_clock_offset_ns(const struct target *target)
{
	FILE *offsets = open_proc(target, "timens_offsets");
	int64_t seconds = 0, ns = 0;

	if (!offsets)
		return 0; /* a kernel without time namespaces */
	if (fscanf(offsets, "%*s %" SCNd64 " %" SCNd64, &seconds, &ns) != 2)
		seconds = ns = 0;
	fclose(offsets);
	return seconds * (int64_t)DGR_SECOND + ns;
}

/* Return: NULL if the file has been met before. */
static struct mapped_file *meet_file(struct target *target, int fd)
{
	struct mapped_file *file;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	for (file = target->files; file; file = file->next)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return NULL;
	file = array_new(1, sizeof(*file));
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->shortcut = -1;
	file->next = target->files;
	return target->files = file;
}

/* A file that lacks section headers has no probes, but libbpf takes it for a bad argument. */
static bool lacks_sections(const char *path)
{
	Elf64_Ehdr header;
	FILE *file = fopen(path, "re");
	bool lacks = file && fread(&header, sizeof(header), 1, file) == 1 && !header.e_shoff;

	if (file)
		fclose(file);
	return lacks;
}

static void attach_file(struct target *target, struct trace_bpf *bpf, int fd)
{
	/* The action probe is last, because it is the one that makes the library start timing. */
	static const char *const probes[PROBES] = { "worker", "run", "action" };
	struct bpf_program *programs[PROBES] = { bpf->progs.on_worker, bpf->progs.on_end,
						 bpf->progs.on_end };
	struct mapped_file *file = meet_file(target, fd);
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (file && lacks_sections(path))
		return;
	for (int i = 0; file && i < PROBES; i++) {
		if (i == FIRST_END_PROBE)
			file->shortcut = shortcut_attach(bpf->progs.on_shortcut, target->pid, path);
		if (file->shortcut >= 0)
			break;
		file->links[i] = bpf_program__attach_usdt(programs[i], target->pid, path, "dagring",
							  probes[i], NULL);
		if (file->links[i])
			continue;
		/* It has no such probe, it is not ELF, or the process has gone. */
		if (errno == ENOENT || errno == EBADF || errno == ESRCH)
			return;
		kernel_refused("attach to the process's probes", -errno);
	}
	target->attached |= file != NULL;
}

/* Files come and go, and so may the process. Only a lack of rights is an error. */
static void check_rights(void)
{
	if (errno == EPERM || errno == EACCES)
		kernel_refused("read the process's mapped files", -errno);
}

void target_attach(struct target *target, struct trace_bpf *bpf)
{
	FILE *maps = open_proc(target, "maps");
	uint64_t from, to;
	char mode[5], path[96];

	if (!maps) {
		check_rights();
		return;
	}
	while (fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &from, &to, mode) == 3) {
		int fd;

		if (mode[2] != 'x')
			continue;
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->pid,
			 from, to);
		fd = open(path, O_PATH | O_CLOEXEC);
		if (fd < 0) {
			check_rights();
			continue;
		}
		attach_file(target, bpf, fd);
		close(fd);
	}
	fclose(maps);
}

void target_close(struct target *target)
{
	while (target->files) {
		struct mapped_file *file = target->files;

		target->files = file->next;
		if (file->shortcut >= 0)
			close(file->shortcut);
		for (int i = PROBES; i--;)
			bpf_link__destroy(file->links[i]);
		free(file);
	}
	close(target->exit_fd);
}
