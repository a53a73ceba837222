/*
 * A pipeline of read, compress and ordered write, in bounded memory.
 *
 * There is a compressor task for each worker. It takes a free frame, reads that frame's block, and
 * compresses it while it is in the core's cache. One writer task receives the frames. They form a
 * ring, and are written, and become free again, in its order. So one write can serve several.
 */
#include "compress.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

/* Enough that no compressor runs dry while frames wait to be written. Small blocks get more. */
#define FRAMES_PER_WORKER 4
#define BYTES_PER_WORKER (2UL << 20)
#define MOST_AT_ONCE 32
#define CACHE_LINE 64

struct frame {
	struct frame *next;
	char *bytes;
	size_t offset, plain_size; /* of its block. A short block is the last. */
	struct iovec unwritten;
	bool has_arrived; /* at the writer, which has yet to count it as ready */
};

struct compressor {
	struct frame *frame;
	char token;
	_Alignas(CACHE_LINE) char block[];
};

struct writer {
	struct frame *oldest, *awaited; /* the latter is NULL once the last frame is ready */
	size_t ready, batch;
	struct frame *received[MOST_AT_ONCE];
	struct iovec gathered[MOST_AT_ONCE];
};

struct pipeline {
	int input, output, level;
	off_t start; /* of the input in its file, or -1 for a stream */
	size_t block_size, workers, frame_count;
	ZSTD_CCtx **contexts; /* by worker, and so used without a lock */
	struct frame *frames;
	char *frame_bytes;
	struct dgr_channel *free_frames, *full_frames; /* each has room for all */
	struct dgr_channel *turn; /* a stream is read by the holder of this channel's one token */
	struct dgr_run *run;
	atomic_int error;
};

/* Reads at offsets have not moved the file's position, which its next reader may share. */
static int64_t skip_input(const struct pipeline *pipeline, const struct frame *last)
{
	off_t end = pipeline->start + (off_t)(last->offset + last->plain_size);

	return pipeline->start >= 0 && lseek(pipeline->input, end, SEEK_SET) < 0 ? -errno : 0;
}

static int64_t write_frames(struct dgr_task *task, struct writer *self);

static int64_t free_written(struct dgr_task *task, int64_t written, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct writer *self = arg;

	if (written < 0)
		return written;
	for (; self->ready; self->ready--) {
		struct frame *frame = self->oldest;

		if ((size_t)written < frame->unwritten.iov_len) {
			frame->unwritten.iov_base = (char *)frame->unwritten.iov_base + written;
			frame->unwritten.iov_len -= (size_t)written;
			break;
		}
		if (frame->plain_size < pipeline->block_size)
			return skip_input(pipeline, frame);
		written -= (int64_t)frame->unwritten.iov_len;
		frame->offset += pipeline->frame_count * pipeline->block_size;
		self->oldest = frame->next;
		dgr_channel_send(pipeline->free_frames, &frame, 0);
	}
	return write_frames(task, self);
}

static int64_t count_ready(struct dgr_task *task, int64_t count, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct writer *self = arg;

	if (count < 0)
		return count;
	for (int64_t i = 0; i < count; i++) {
		self->received[i]->has_arrived = true;
		/* The input has ended, so a worker is free to write. */
		if (self->received[i]->plain_size < pipeline->block_size)
			self->batch = 1;
	}
	/* If a file has grown since its short block, what was read beyond that is left out. */
	for (struct frame *frame; (frame = self->awaited) && frame->has_arrived; self->ready++) {
		frame->has_arrived = false;
		self->awaited = frame->plain_size < pipeline->block_size ? NULL : frame->next;
	}
	return write_frames(task, self);
}

static int64_t write_frames(struct dgr_task *task, struct writer *self)
{
	struct pipeline *pipeline = dgr_task_data(task);
	unsigned int count = 0;

	if (self->ready < self->batch) {
		dgr_task_then(task, count_ready, self);
		return dgr_task_channel_receive(task, pipeline->full_frames, self->received,
						MOST_AT_ONCE);
	}
	for (const struct frame *frame = self->oldest; count < MIN(self->ready, MOST_AT_ONCE);
	     frame = frame->next)
		self->gathered[count++] = frame->unwritten;
	io_uring_prep_writev(dgr_task_sqe(task), pipeline->output, self->gathered, count,
			     UINT64_MAX);
	dgr_task_then(task, free_written, self);
	return DGR_PENDING;
}

static int64_t begin_writer(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = arg;
	struct writer *self = dgr_task_alloc(task, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->oldest = self->awaited = pipeline->frames;
	/* A write to a file costs a switch of threads, so it waits for more. A stream may pause. */
	self->batch = pipeline->start < 0 ? 1 : MIN(pipeline->frame_count / 2, MOST_AT_ONCE);
	return write_frames(task, self);
}

static int64_t await_turn(struct dgr_task *task, struct compressor *self);

static int64_t compress_block(struct dgr_task *task, int64_t size, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct compressor *self = arg;
	struct frame *frame = self->frame;
	bool is_last = (size_t)size < pipeline->block_size;
	size_t packed_size = 0;

	if (size < 0)
		return size;
	if (is_last) {
		dgr_channel_close(pipeline->turn);
		dgr_channel_close(pipeline->free_frames);
	} else if (pipeline->start < 0) {
		dgr_channel_send(pipeline->turn, &self->token, 0);
	}
	/* The last block may be empty, and is worth a frame only if the whole input is. */
	if (size || !frame->offset)
		packed_size =
			ZSTD_compressCCtx(pipeline->contexts[dgr_task_worker(task)], frame->bytes,
					  ZSTD_compressBound(pipeline->block_size), self->block,
					  (size_t)size, pipeline->level);
	/* The frame has room for any block, so only the context can have lacked memory. */
	if (ZSTD_isError(packed_size))
		return -ENOMEM;
	frame->plain_size = (size_t)size;
	frame->unwritten = (struct iovec){ frame->bytes, packed_size };
	dgr_channel_send(pipeline->full_frames, &frame, 0);
	return is_last ? 0 : await_turn(task, self);
}

static int64_t read_block(struct dgr_task *task, int64_t count, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct compressor *self = arg;

	if (count <= 0)
		return count;

	off_t offset = pipeline->start < 0 ? -1 : pipeline->start + (off_t)self->frame->offset;

	dgr_task_then(task, compress_block, self);
	return dgr_task_read_all(task, pipeline->input, self->block, pipeline->block_size, offset,
				 NULL);
}

static int64_t take_frame(struct dgr_task *task, int64_t tokens, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct compressor *self = arg;

	if (tokens <= 0)
		return tokens;
	dgr_task_then(task, read_block, self);
	return dgr_task_channel_receive(task, pipeline->free_frames, &self->frame, 1);
}

/* A file's blocks are read at their offsets, and so need no turns. */
static int64_t await_turn(struct dgr_task *task, struct compressor *self)
{
	struct pipeline *pipeline = dgr_task_data(task);

	if (pipeline->start >= 0)
		return take_frame(task, 1, self);
	dgr_task_then(task, take_frame, self);
	return dgr_task_channel_receive(task, pipeline->turn, &self->token, 1);
}

static int64_t begin_compressor(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = arg;
	struct compressor *self =
		dgr_task_alloc_aligned(task, CACHE_LINE, sizeof(*self) + pipeline->block_size);

	return self ? await_turn(task, self) : -ENOMEM;
}

static int set_up(struct dgr_executor *executor, struct pipeline *pipeline)
{
	size_t count = pipeline->frame_count, room = ZSTD_compressBound(pipeline->block_size);
	struct stat input;

	if (fstat(pipeline->input, &input))
		return -errno;
	/* A file with no size, as in /proc, is made up as it is read, and so is a stream too. */
	pipeline->start =
		S_ISREG(input.st_mode) && input.st_size ? lseek(pipeline->input, 0, SEEK_CUR) : -1;
	pipeline->contexts = calloc(pipeline->workers, sizeof(ZSTD_CCtx *));
	pipeline->frames = calloc(count, sizeof(struct frame));
	pipeline->frame_bytes = reallocarray(NULL, count, room);
	if (!pipeline->contexts || !pipeline->frames || !pipeline->frame_bytes)
		return -ENOMEM;
	for (size_t i = 0; i < pipeline->workers; i++)
		if (!(pipeline->contexts[i] = ZSTD_createCCtx()))
			return -ENOMEM;

	int err = dgr_channel_new(executor, 1, 1, &pipeline->turn);

	err = err ?: dgr_channel_new(executor, sizeof(void *), count, &pipeline->free_frames);
	err = err ?: dgr_channel_new(executor, sizeof(void *), count, &pipeline->full_frames);
	for (size_t i = 0; !err && i < count; i++) {
		struct frame *frame = &pipeline->frames[i];

		frame->next = &pipeline->frames[(i + 1) % count];
		frame->bytes = pipeline->frame_bytes + i * room;
		frame->offset = i * pipeline->block_size;
		err = dgr_channel_send(pipeline->free_frames, &frame, 0);
	}
	return err ?: dgr_channel_send(pipeline->turn, "", 0);
}

static void tear_down(struct pipeline *pipeline)
{
	dgr_channel_free(pipeline->full_frames);
	dgr_channel_free(pipeline->free_frames);
	dgr_channel_free(pipeline->turn);
	for (size_t i = 0; pipeline->contexts && i < pipeline->workers; i++)
		ZSTD_freeCCtx(pipeline->contexts[i]);
	free(pipeline->frame_bytes);
	free(pipeline->frames);
	free(pipeline->contexts);
}

static int add_actions(struct dgr_graph *graph, struct pipeline *pipeline)
{
	int action = dgr_graph_add(graph, "writer", begin_writer, pipeline);

	for (size_t i = 0; action >= 0 && i < pipeline->workers; i++) {
		char name[32];

		snprintf(name, sizeof(name), "compressor-%zu", i);
		action = dgr_graph_add(graph, name, begin_compressor, pipeline);
	}
	return MIN(action, 0);
}

/* The other tasks may be waiting for input, or for a frame that will not come. */
static void cancel_on_failure(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	struct pipeline *pipeline = data;

	if (moment == DGR_MOMENT_ENDED && record->state == DGR_STATE_FAILED &&
	    atomic_compare_exchange_strong(&pipeline->error, &(int){ 0 }, (int)record->result))
		dgr_run_cancel(pipeline->run);
}

static int run_pipeline(struct dgr_executor *executor, struct pipeline *pipeline)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts),
				     .data = pipeline,
				     .observer = cancel_on_failure };
	struct dgr_graph *graph = NULL;
	int err = dgr_graph_new(&graph);

	err = err ?: add_actions(graph, pipeline);
	err = err ?: dgr_graph_seal(graph);
	err = err ?: dgr_run_start(executor, graph, &opts, &pipeline->run);
	err = err ?: dgr_run_wait(pipeline->run);
	dgr_run_free(pipeline->run);
	dgr_graph_free(graph);
	return atomic_load(&pipeline->error) ?: err;
}

int compress_stream(struct dgr_executor *executor, int input, int output, size_t block_size,
		    int level)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };
	int err = dgr_executor_counters(executor, &counters);
	size_t per_worker =
		MAX(FRAMES_PER_WORKER, MIN(BYTES_PER_WORKER / block_size, MOST_AT_ONCE));
	struct pipeline pipeline = { .input = input,
				     .output = output,
				     .level = level,
				     .block_size = block_size,
				     .workers = counters.workers,
				     .frame_count = counters.workers * per_worker };

	err = err ?: set_up(executor, &pipeline);
	err = err ?: run_pipeline(executor, &pipeline);
	tear_down(&pipeline);
	return err;
}
