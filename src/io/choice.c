/*
 * The back end that an option or DAGRING_BACKEND demands is used. With no demand it is io_uring,
 * unless the host forbids or lacks that.
 */
#include "io/choice.h"
#include "base/error.h"
#include "io/epoll.h"
#include "io/ring.h"
#include <string.h>

static int find_demand(const struct dgr_executor_opts *opts, enum backend_choice *choice)
{
	const char *name = secure_getenv("DAGRING_BACKEND");

	if (opts->flags & DGR_EXECUTOR_IO_URING)
		*choice = RING_BY_OPTION;
	else if (opts->flags & DGR_EXECUTOR_EPOLL)
		*choice = EPOLL_BY_OPTION;
	else if (!name || !*name)
		*choice = RING_BY_DEFAULT;
	else if (!strcmp(name, backend_name(RING_BY_VARIABLE)))
		*choice = RING_BY_VARIABLE;
	else if (!strcmp(name, backend_name(EPOLL_BY_VARIABLE)))
		*choice = EPOLL_BY_VARIABLE;
	else
		return error_set(
			opts->error, -EINVAL,
			"DAGRING_BACKEND is \"%.64s\", but must be io_uring, epoll or empty", name);
	return 0;
}

static enum backend_choice choice_after(int err)
{
	if (err == -EPERM || err == -EACCES)
		return EPOLL_AS_FORBIDDEN;
	return err == -ENOSYS ? EPOLL_AS_ABSENT : RING_BY_DEFAULT;
}

/* A seccomp filter answers before the kernel looks at the arguments, so these need no ring. */
static enum backend_choice try_enter_and_register(void)
{
	return choice_after(system_call(io_uring_enter, -1, 0, 0, 0, NULL, 0L))
		       ?: choice_after(system_call(io_uring_register, -1, IORING_REGISTER_PROBE,
						   NULL, 0));
}

/* Set-up has failed. If the smallest ring is refused too, the options were not the cause. */
static enum backend_choice try_setup(void)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SINGLE_ISSUER |
						   IORING_SETUP_DEFER_TASKRUN };
	int fd = system_call(io_uring_setup, 1, &params);

	if (fd >= 0)
		close(fd);
	return fd == -EINVAL ? EPOLL_AS_TOO_OLD : choice_after(fd);
}

int io_open(struct io *io, const struct io *first, const struct dgr_executor_opts *opts,
	    const cpu_set_t *cpus, size_t cpus_size)
{
	enum backend_choice choice = first ? first->choice : RING_BY_DEFAULT;
	int err = first ? 0 : find_demand(opts, &choice);
	bool may_fall_back = !first && choice == RING_BY_DEFAULT;

	if (err)
		return err;
	if (may_fall_back)
		choice = try_enter_and_register();
	if (!backend_is_epoll(choice)) {
		err = io_init(io, &ring_backend, first, opts, cpus, cpus_size);
		if (err && may_fall_back)
			choice = try_setup();
	}
	if (backend_is_epoll(choice)) {
		if (opts->error)
			opts->error->text[0] = '\0';
		err = io_init(io, &epoll_backend, first, opts, cpus, cpus_size);
	}
	io->choice = choice;
	return err;
}
