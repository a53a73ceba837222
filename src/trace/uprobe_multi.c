/*
 * Attaches by a multi-uprobe link. That needs only CAP_BPF and CAP_PERFMON, where a perf event
 * needs CAP_SYS_ADMIN, and it is quicker to pass through.
 *
 * libbpf's own USDT support cannot do the job of this file and sites.c:
 * - Debian 12's libbpf 1.1 has no such link.
 * - libbpf 1.3.0 takes one wherever there is one, and cannot be told not to. But before Linux 6.10
 *   the link's filter matches one thread and not the process, so no worker would be seen.
 * - It attaches to the nop that a note names. Ours is one byte long, as Linux 6.1 refuses a long
 *   one; the long nop that recent kernels probe without a trap comes after it.
 */
#include "uprobe_multi.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr. */
#define UPROBE_MULTI ((enum bpf_attach_type)48)

struct link_request {
	uint32_t program, target, attach_type, flags;
	uint64_t path, offsets, semaphores, cookies;
	uint32_t count, uprobe_flags, pid, unused;
};

static int create_link(int program_fd, pid_t pid, const char *path, const struct sites *sites)
{
	struct link_request request = {
		.program = (uint32_t)program_fd,
		.attach_type = UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)sites->offsets,
		.semaphores = (uintptr_t)sites->semaphores,
		.cookies = (uintptr_t)sites->registers,
		.count = sites->count,
		.pid = (uint32_t)pid,
	};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

bool uprobe_multi_is_usable(void)
{
	static const struct bpf_insn return_0[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						    { .code = BPF_JMP | BPF_EXIT } };
	static const struct sites one = { .count = 1 };
	struct bpf_prog_load_opts opts = { .sz = sizeof(opts),
					   .expected_attach_type = UPROBE_MULTI };
	int fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_0, 2, &opts);

	if (fd < 0)
		return false;

	/* A kernel with the link gets as far as refusing a directory. The change that made the
	 * link's filter match a whole process also made it refuse a negative pid before that. */
	bool offered = create_link(fd, 0, "/", &one) < 0 && errno == EBADF &&
		       create_link(fd, -1, "/", &one) < 0 && errno == EINVAL;

	close(fd);
	return offered;
}

void uprobe_multi_prepare(struct bpf_program *program)
{
	bpf_program__set_expected_attach_type(program, UPROBE_MULTI);
}

int uprobe_multi_attach(const struct bpf_program *program, pid_t pid, const char *path,
			const struct sites *sites)
{
	return create_link(bpf_program__fd(program), pid, path, sites);
}
