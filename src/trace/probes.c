/* Finds the probes in a process by trying every file that it has mapped to execute. */
#include "probes.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "memory.h"
#include "uprobe_multi.h"

struct mapped_file {
	struct mapped_file *next;
	dev_t device;
	ino_t inode;
	int multi_links[PROBES];		    /* descriptors plus one, so that 0 is none */
	struct bpf_link *links[PROBES][MOST_SITES]; /* or else perf events */
};

/* Return: NULL if the file has been seen before. */
static struct mapped_file *add_file(struct probes *probes, int fd)
{
	struct mapped_file *file;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	for (file = probes->files; file; file = file->next)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return NULL;
	file = array_new(1, sizeof(*file));
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->next = probes->files;
	return probes->files = file;
}

/* Return: false, with errno set, on failure. */
static bool attach_probe(const struct probes *probes, struct mapped_file *file, const char *path,
			 enum probe probe, const struct sites *sites)
{
	const struct bpf_program *program =
		probe == PROBE_WORKER ? probes->bpf->progs.on_worker : probes->bpf->progs.on_end;

	if (probes->use_uprobe_multi) {
		file->multi_links[probe] =
			uprobe_multi_attach(program, probes->target->pid, path, sites) + 1;
		return file->multi_links[probe];
	}
	/* A perf event is one thread's, but fires for all that share its memory. */
	for (uint32_t i = 0; i < sites->count; i++) {
		struct bpf_uprobe_opts opts = { .sz = sizeof(opts),
						.ref_ctr_offset = sites->semaphores[i],
						.bpf_cookie = sites->registers[i] };

		file->links[probe][i] = bpf_program__attach_uprobe_opts(
			program, probes->thread, path, sites->offsets[i], &opts);
		if (!file->links[probe][i])
			return false;
	}
	return true;
}

static void attach_file(struct probes *probes, struct mapped_file *file, int fd)
{
	struct sites sites[PROBES];
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	sites_find(sites, path);
	for (enum probe probe = 0; probe < PROBES; probe++) {
		if (!sites[probe].count)
			return;
		if (attach_probe(probes, file, path, probe, &sites[probe]))
			continue;
		if (errno == ESRCH)
			return;
		if (!probes->use_uprobe_multi && (errno == EPERM || errno == EACCES))
			errx(EXIT_FAILURE,
			     "not permitted to attach to the process's probes; before Linux 6.10, "
			     "or once its main thread has exited, run dagring-trace as root or "
			     "with CAP_SYS_ADMIN");
		kernel_refused("attach to the process's probes", -errno);
	}
	probes->attached = true;
}

static void attach_mapping(const struct mapping *mapping, void *arg)
{
	struct probes *probes = arg;

	if (mapping->mode[2] != 'x' || !mapping->inode)
		return;

	int fd = target_open_mapped(probes->target, mapping);

	if (fd < 0) {
		probes->missed_a_file = true;
		return;
	}

	struct mapped_file *file = add_file(probes, fd);

	if (file)
		attach_file(probes, file, fd);
	close(fd);
}

void probes_attach(struct probes *probes)
{
	/* Perf events end with their thread. */
	if (!probes->use_uprobe_multi && probes->thread != probes->target->thread)
		probes_detach(probes);
	probes->thread = probes->target->thread;
	target_visit_mappings(probes->target, attach_mapping, probes);
}

void probes_detach(struct probes *probes)
{
	for (struct mapped_file *file; (file = probes->files); free(file)) {
		probes->files = file->next;
		for (enum probe probe = PROBES; probe--;) {
			if (file->multi_links[probe])
				close(file->multi_links[probe] - 1);
			for (int i = 0; i < MOST_SITES; i++)
				bpf_link__destroy(file->links[probe][i]);
		}
	}
}
