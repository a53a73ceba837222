/*
 * The back ends, and the reasons for using each. dagring-trace reads this file too, and gets these
 * numbers from any release of the library: append to them, and move none.
 */
#ifndef BASE_BACKEND_H
#define BASE_BACKEND_H

enum backend_choice {
	RING_BY_DEFAULT,
	RING_BY_OPTION,
	RING_BY_VARIABLE,
	EPOLL_BY_OPTION,
	EPOLL_BY_VARIABLE,
	EPOLL_AS_FORBIDDEN,
	EPOLL_AS_ABSENT,
	EPOLL_AS_TOO_OLD,
	BACKEND_CHOICES,
};

static inline int backend_is_epoll(enum backend_choice choice)
{
	return choice >= EPOLL_BY_OPTION;
}

static inline const char *backend_name(enum backend_choice choice)
{
	return backend_is_epoll(choice) ? "epoll" : "io_uring";
}

static inline const char *backend_reason(enum backend_choice choice)
{
	switch (choice) {
	case RING_BY_OPTION:
	case EPOLL_BY_OPTION:
		return "the program demands it";
	case RING_BY_VARIABLE:
	case EPOLL_BY_VARIABLE:
		return "DAGRING_BACKEND demands it";
	case EPOLL_AS_FORBIDDEN:
		return "io_uring is forbidden by a seccomp profile, a security module or the "
		       "sysctl kernel.io_uring_disabled";
	case EPOLL_AS_ABSENT:
		return "io_uring is absent from this kernel, or hidden by a seccomp profile";
	case EPOLL_AS_TOO_OLD:
		return "this kernel's io_uring is older than that of Linux 6.1";
	default:
		return "the first choice";
	}
}

#endif
