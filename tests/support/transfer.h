/* Callbacks that move bytes, each with a struct transfer as its argument. */
#ifndef TESTS_SUPPORT_TRANSFER_H
#define TESTS_SUPPORT_TRANSFER_H

#include <dagring.h>

struct transfer {
	int fd;
	void *buffer;
	size_t size;
	int64_t offset; /* -1 for a stream */
	size_t moved;
};

/* One bare ring operation. */
int64_t read_once(struct dgr_task *task, void *transfer);
int64_t write_once(struct dgr_task *task, void *transfer);

int64_t read_all(struct dgr_task *task, void *transfer);
int64_t write_all(struct dgr_task *task, void *transfer);

/* A ring operation that does nothing, and takes no argument. */
int64_t ring_nop(struct dgr_task *task, void *arg);

/* A connected pair of local stream sockets. */
void open_pair(int ends[2]);
void close_pair(const int ends[2]);

bool is_readable(int fd);

#endif
