/* Which back end an executor uses, and why. It is settled once, with the first worker. */
#ifndef IO_CHOICE_H
#define IO_CHOICE_H

#include "io/io.h"

/* As io_init(). @first is the executor's first worker's, or NULL if @io is to be that. */
int io_open(struct io *io, const struct io *first, const struct dgr_executor_opts *opts,
	    const cpu_set_t *cpus, size_t cpus_size);

#endif
