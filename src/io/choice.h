/* Which back end an executor uses, and why. It is settled once, with the first worker. */
#ifndef IO_CHOICE_H
#define IO_CHOICE_H

#include "io/io.h"

/* As io_init(). @first belongs to the executor's first worker, and is NULL for that worker. */
int io_open(struct io *io, const struct io *first, const struct dgr_executor_opts *opts,
	    const cpu_set_t *cpus, size_t cpus_size);

#endif
