/* The descriptor that becomes readable when a run ends. */
#include "run/descriptor.h"
#include <sys/eventfd.h>
#include <unistd.h>

void run_write_fd(struct dgr_run *run)
{
	eventfd_write(load(&run->top.fd, relaxed) - 1, 1);
	/* Release: pairs with the acquire in run_close_fd(). */
	fetch(or, &run->top.phase, PHASE_FD_WRITTEN, release);
}

void run_close_fd(struct dgr_run *run)
{
	if (!load(&run->top.fd, relaxed))
		return;
	/* Either the run's end finds no descriptor, or it is within one call of having written. */
	if (fetch(and, &run->top.phase, ~PHASE_HAS_FD, acq_rel) & PHASE_ENDED)
		while (!(load(&run->top.phase, acquire) & PHASE_FD_WRITTEN))
			sched_yield();
	close(exchange(&run->top.fd, 0, relaxed) - 1);
}

int dgr_run_fd(struct dgr_run *run)
{
	int err = run_check_handle(run);

	if (err)
		return err;

	int known = load(&run->top.fd, acquire);

	if (known)
		return known - 1;

	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return -errno;
	if (!compare_exchange(&run->top.fd, &known, fd + 1, acq_rel, acquire)) {
		close(fd);
		return known - 1;
	}
	/* Whichever of this and PHASE_ENDED comes second makes the descriptor readable. */
	if (fetch(or, &run->top.phase, PHASE_HAS_FD, acq_rel) & PHASE_ENDED)
		run_write_fd(run);
	return fd;
}
