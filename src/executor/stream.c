/* Making a stream of a socket that the caller has. */
#include "net/stream.h"
#include "executor/executor.h"

int dgr_stream_new(struct dgr_executor *executor, int fd,
		   const struct dgr_stream_opts *callers_opts, struct dgr_net_stream **out)
{
	struct dgr_stream_opts opts;
	int err = out ? executor_check(executor) : -EINVAL;

	if (err || (err = stream_import_opts(&opts, callers_opts)) ||
	    (err = socket_check(fd, false)))
		return err;

	struct dgr_net_stream *stream = stream_new(executor->engine, fd, &opts);

	if (!stream)
		return -ENOMEM;
	socket_set_no_delay(fd);
	*out = stream;
	return 0;
}
