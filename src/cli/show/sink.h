/* Output that never blocks, so that signals and timeouts are served while a reader is slow. */
#ifndef CLI_SHOW_SINK_H
#define CLI_SHOW_SINK_H

#include "cli/base/common.h"

struct sink {
	int fd;
	bool can_stall; /* a pipe, socket or terminal, as opposed to a file */
	int error;	/* the errno of the write that failed; all output is dropped from then on */
	GString *backlog; /* append to this */
	size_t written;	  /* how much of the backlog has gone already */
};

static inline size_t sink_pending(const struct sink *sink)
{
	return sink->backlog->len - sink->written;
}

void sink_init(struct sink *sink, int fd);

/* Writes as much as can be written now. */
void sink_flush(struct sink *sink);

/* Writes all, however long that takes. */
void sink_drain(struct sink *sink);

/* Likewise, for bytes that go before the backlog. */
void sink_write_ahead(struct sink *sink, const char *bytes, size_t size);

/* Writes the rest, unless the reader takes none for @timeout_ms; -1 is for ever. Frees memory. */
void sink_fini(struct sink *sink, int timeout_ms);

#endif
