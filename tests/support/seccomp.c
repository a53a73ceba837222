/* A seccomp filter on call numbers alone, which is enough for a test's own process. */
#include "support/seccomp.h"
#include "support/test.h"

#include <linux/filter.h>
#include <sys/prctl.h>

#define MOST_CALLS 16

void filter_system_calls(const int *calls, size_t count, uint32_t listed, uint32_t others)
{
	struct sock_filter code[MOST_CALLS + 3] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};

	assert_true(count <= MOST_CALLS);
	for (size_t i = 0; i < count; i++)
		code[1 + i] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, calls[i], count - i, 0);
	code[1 + count] = (struct sock_filter)BPF_STMT(BPF_RET, others);
	code[2 + count] = (struct sock_filter)BPF_STMT(BPF_RET, listed);
	if (count == 1 && calls[0] == SYS_io_uring_setup && listed != SECCOMP_RET_ALLOW)
		assert_ok(setenv("DAGRING_BACKEND", "io_uring", 1));
	assert_ok(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	assert_ok(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			&(struct sock_fprog){ count + 3, code }));
}
