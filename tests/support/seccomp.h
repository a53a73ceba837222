/* Restricting the system calls of the calling process, for good: use it in a child. */
#ifndef TESTS_SUPPORT_SECCOMP_H
#define TESTS_SUPPORT_SECCOMP_H

#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/*
 * Answer the @count calls with the SECCOMP_RET_ value @listed, and all the rest with @others.
 * Refusing io_uring_setup alone also demands io_uring, so that the refusal is seen.
 */
void filter_system_calls(const int *calls, size_t count, uint32_t listed, uint32_t others);

#endif
