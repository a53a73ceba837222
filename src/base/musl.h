/* What glibc has and musl lacks. On any other C library than glibc, every file begins with this. */
#ifndef BASE_MUSL_H
#define BASE_MUSL_H

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ACCESSPERMS 0777
#define __clone clone
#define __rlimit_resource_t int
/* musl's text is static, unlike glibc's. */
#define strerrordesc_np strerror

static inline const char *sigabbrev_np(int number)
{
	static const char names[][7] = { "HUP",	 "INT",	   "QUIT", "ILL",    "TRAP", "ABRT",
					 "BUS",	 "FPE",	   "KILL", "USR1",   "SEGV", "USR2",
					 "PIPE", "ALRM",   "TERM", "STKFLT", "CHLD", "CONT",
					 "STOP", "TSTP",   "TTIN", "TTOU",   "URG",  "XCPU",
					 "XFSZ", "VTALRM", "PROF", "WINCH",  "POLL", "PWR",
					 "SYS" };

	return number >= SIGHUP && number <= SIGSYS ? names[number - 1] : NULL;
}

#ifndef STATX_TYPE /* before musl 1.2.5 */
#include <linux/stat.h>
#define statx(...) syscall(SYS_statx, __VA_ARGS__)
#endif

#endif
