/*
 * Usage: confine [--nobody] COMMAND...
 *
 * Runs a command as a container runtime does by default, on an old host: with few capabilities, and
 * under a seccomp filter that also hides every system call that is newer than Linux 5.10. With
 * --nobody, root first becomes that user.
 */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534
#define LAST_CALL_OF_5_10 440

#define KEPT_CAPABILITIES                                                                          \
	(1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FSETID | 1U << CAP_FOWNER |          \
	 1U << CAP_MKNOD | 1U << CAP_NET_RAW | 1U << CAP_SETGID | 1U << CAP_SETUID |               \
	 1U << CAP_SETFCAP | 1U << CAP_SETPCAP | 1U << CAP_NET_BIND_SERVICE |                      \
	 1U << CAP_SYS_CHROOT | 1U << CAP_KILL | 1U << CAP_AUDIT_WRITE)
#define NAMESPACES                                                                                 \
	(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | \
	 CLONE_NEWCGROUP)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(test, value, error)                                                                \
	BPF_JUMP(BPF_JMP | (test), value, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (error))
#define FORBID(call) FAIL_IF(BPF_JEQ, SYS_##call, EPERM)

static struct sock_filter filter[] = {
	LOAD(nr),
	FORBID(io_uring_setup),
	FORBID(io_uring_enter),
	FORBID(io_uring_register),
	FORBID(close_range),
	FORBID(bpf),
	FORBID(perf_event_open),
	FORBID(unshare),
	FORBID(setns),
	FORBID(mount),
	FORBID(umount2),
	FORBID(pivot_root),
	FORBID(keyctl),
	FORBID(kcmp),
	FORBID(pidfd_getfd),
	FORBID(process_madvise),
	FORBID(userfaultfd),
	FORBID(get_mempolicy),
	FORBID(set_mempolicy),
	FORBID(mbind),
	FORBID(open_by_handle_at),
	FORBID(fanotify_init),
	FORBID(vmsplice),
	FAIL_IF(BPF_JEQ, SYS_clone3, ENOSYS),
	FAIL_IF(BPF_JGT, LAST_CALL_OF_5_10, ENOSYS),
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 3),
	LOAD(args),
	FAIL_IF(BPF_JSET, NAMESPACES, EPERM),
	BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
};

static int give_up_rights(int as_nobody)
{
	for (int bit = 0; prctl(PR_CAPBSET_READ, bit, 0, 0, 0) >= 0; bit++)
		if (!((unsigned long long)KEPT_CAPABILITIES >> bit & 1) &&
		    prctl(PR_CAPBSET_DROP, bit, 0, 0, 0))
			return -1;
	return as_nobody && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY));
}

int main(int argc, char **argv)
{
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	int as_nobody = argc > 1 && !strcmp(argv[1], "--nobody");
	char **command = argv + 1 + as_nobody;

	if (!*command) {
		fputs("usage: confine [--nobody] COMMAND...\n", stderr);
		return 2;
	}
	if ((!geteuid() && give_up_rights(as_nobody)) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) {
		perror("confine");
		return 1;
	}
	execvp(*command, command);
	perror(*command);
	return 127;
}
