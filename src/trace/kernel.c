/*
 * Sizes the maps, picks the hooks that this kernel has, and loads the programs. Nothing is pinned:
 * however the tracer ends, the kernel takes it all away and lowers the target's semaphores.
 */
#include "kernel.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "memory.h"
#include "uprobe_multi.h"

#define MIB (1024 * 1024)
#define TIMELINE_SIZE (32 * MIB)
/* What a hash map spends on an entry besides its value: header, key and bucket. */
#define ENTRY_OVERHEAD 80

struct hooks {
	const char *submit;	 /* a tracepoint */
	const char *work_queued; /* a function, or NULL */
	bool completes_with_entry;
};

void kernel_refused(const char *what, int error)
{
	if (error == -EPERM || error == -EACCES)
		errx(EXIT_FAILURE,
		     "not permitted to %s; run dagring-trace as root or with CAP_BPF and "
		     "CAP_PERFMON, and from the host if the process is in a container",
		     what);
	errx(EXIT_FAILURE,
	     "cannot %s: %s; tracing needs Linux 6.1 or later with CONFIG_BPF_EVENTS and "
	     "CONFIG_UPROBE_EVENTS, and --verbose shows more",
	     what, strerror(-error));
}

/* Return: how many arguments a tracepoint has, or 0. @type names a pointer to its handler. */
static int count_arguments(const struct btf *btf, const char *type)
{
	int id = btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF);

	if (id <= 0)
		return 0;

	const struct btf_type *pointer =
		btf__type_by_id(btf, btf__type_by_id(btf, (__u32)id)->type);

	return btf_vlen(btf__type_by_id(btf, pointer->type)) - 1;
}

static struct hooks find_hooks(void)
{
	/* A compiler may have inlined the first into the second. */
	static const char *const queuers[] = { "io_req_local_work_add", "__io_req_task_work_add" };
	struct hooks hooks = { .submit = "io_uring_submit_req" };
	struct btf *btf = btf__load_vmlinux_btf();

	if (!btf)
		errx(EXIT_FAILURE,
		     "the kernel's BTF is missing from /sys/kernel/btf/vmlinux; mount "
		     "sysfs, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	if (count_arguments(btf, "btf_trace_io_uring_submit_sqe"))
		hooks.submit = "io_uring_submit_sqe";
	hooks.completes_with_entry = count_arguments(btf, "btf_trace_io_uring_complete") == 3;
	for (size_t i = 0; !hooks.work_queued && i < ARRAY_SIZE(queuers); i++)
		if (btf__find_by_name_kind(btf, queuers[i], BTF_KIND_FUNC) > 0)
			hooks.work_queued = queuers[i];
	btf__free(btf);
	return hooks;
}

/* An action of a graph with no name is chosen by its own name alone, as the table shows it. */
static uint64_t path_of(const char *action)
{
	const char *slash = strchr(action, '/');
	char *graph = allocated(strndup(action, slash ? (size_t)(slash - action) : 0));
	uint64_t key = probe_key(graph, slash ? slash + 1 : action);

	free(graph);
	return PROBE_PATH_OF(key);
}

static void size_map(struct bpf_map *map, uint32_t bytes)
{
	bpf_map__set_max_entries(map, bytes / (bpf_map__value_size(map) + ENTRY_OVERHEAD));
}

static void configure(struct trace_bpf *bpf, const struct options *options)
{
	/* With the head of a chain, which an array pads to eight bytes. */
	const uint32_t cell_size = sizeof(struct cell) + 8;
	uint32_t eighth = options->memory_mib * (MIB / 8);

	bpf->rodata->cell_count = 6 * eighth / cell_size;
	bpf_map__set_max_entries(bpf->maps.cells, bpf->rodata->cell_count);
	bpf_map__set_max_entries(bpf->maps.chains, bpf->rodata->cell_count);
	size_map(bpf->maps.rows, eighth);
	size_map(bpf->maps.trails, eighth);
	bpf_map__set_max_entries(bpf->maps.slowest, 2 * (options->slowest ?: 1));
	bpf_map__set_max_entries(bpf->maps.timeline,
				 options->timeline ? TIMELINE_SIZE : (uint32_t)getpagesize());
	bpf->rodata->slowest_count = options->slowest;
	bpf->rodata->want_timeline = options->timeline != NULL;
	bpf->rodata->chosen_path = options->action ? path_of(options->action) : 0;
}

static int load_with(struct trace_bpf *bpf, struct hooks hooks)
{
	int error = bpf_program__set_attach_target(bpf->progs.on_submit, 0, hooks.submit);

	/* Only a sleepable program may use bpf_copy_from_user(), which is the quicker read. */
	bpf_program__set_flags(bpf->progs.on_end, BPF_F_SLEEPABLE);
	bpf_program__set_autoload(bpf->progs.on_work_queued, hooks.work_queued != NULL);
	bpf_program__set_autoload(bpf->progs.on_timer, hooks.work_queued == NULL);
	if (!error && hooks.work_queued)
		error = bpf_program__set_attach_target(bpf->progs.on_work_queued, 0,
						       hooks.work_queued);
	return error ?: trace_bpf__load(bpf) ?: trace_bpf__attach(bpf);
}

struct trace_bpf *kernel_load(const struct options *options, int64_t clock_offset_ns,
			      bool use_uprobe_multi)
{
	if (!options->verbose)
		libbpf_set_print(NULL);
	for (struct hooks hooks = find_hooks();; hooks.work_queued = NULL) {
		struct trace_bpf *bpf = allocated(trace_bpf__open());
		int error;

		configure(bpf, options);
		bpf->rodata->clock_offset_ns = clock_offset_ns;
		bpf->rodata->completes_with_entry = hooks.completes_with_entry;
		if (use_uprobe_multi) {
			uprobe_multi_prepare(bpf->progs.on_end);
			uprobe_multi_prepare(bpf->progs.on_worker);
		}
		error = load_with(bpf, hooks);
		if (!error && !hooks.work_queued)
			warnx("this kernel does not let BPF hook functions (fentry), so a file "
			      "operation that is reaped late counts as io");
		if (!error)
			return bpf;
		trace_bpf__destroy(bpf);
		/* Here EACCES is the verifier's objection, and not a lack of rights. */
		if (!hooks.work_queued)
			kernel_refused("load BPF programs", error == -EACCES ? -EINVAL : error);
	}
}
