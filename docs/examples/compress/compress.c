/*
 * A pipeline of read, compress and ordered write, in bounded memory.
 *
 * One task reads. It takes blocks from the channel of free ones, fills them, and spawns a subtask
 * for each, which compresses it and sends it to the writer. The blocks form a ring, and are
 * written, and become free again, in its order. So one read or write can serve several.
 */
#include "compress.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd.h>

/* Enough that no worker runs dry while blocks wait to be written. Small blocks get more. */
#define BLOCKS_PER_WORKER 6
#define BYTES_PER_WORKER (2UL << 20)
#define MOST_AT_ONCE 64

struct block {
	struct block *next;
	char *plain, *packed;
	size_t plain_size;
	struct iovec unwritten;
	bool is_ready; /* the writer's: it has received the block */
};

struct pipeline {
	int input, output, level;
	size_t block_size, workers, block_count;
	struct block *blocks;
	char *plain;					 /* of all the blocks, in their order */
	struct dgr_channel *free_blocks, *packed_blocks; /* each has room for all */
	ZSTD_CCtx **contexts;				 /* by worker, and so used without a lock */
	atomic_int error;
	atomic_size_t on_the_way; /* blocks that have been filled, and not reached the writer */
	bool has_frame;

	/* The reader's. */
	struct block *filling[MOST_AT_ONCE];
	size_t next_to_fill, filling_count, most_filled;

	/* The writer's. */
	struct block *oldest, *received[MOST_AT_ONCE];
	struct iovec gathered[MOST_AT_ONCE];
};

/* The reader may be waiting for input, or for a block that will not come back. */
static int64_t fail(struct dgr_task *task, int64_t error)
{
	struct pipeline *pipeline = dgr_task_data(task);

	atomic_compare_exchange_strong(&pipeline->error, &(int){ 0 }, (int)error);
	dgr_run_cancel(dgr_task_run(task));
	return error;
}

static int64_t await_blocks(struct dgr_task *task, void *arg);
static int64_t write_blocks(struct dgr_task *task, int64_t count, void *arg);

static int64_t free_written(struct dgr_task *task, int64_t written, void *arg)
{
	struct pipeline *pipeline = arg;

	if (written < 0)
		return written == -ECANCELED ? written : fail(task, written);
	for (struct block *block; (block = pipeline->oldest)->is_ready;) {
		if ((size_t)written < block->unwritten.iov_len) {
			block->unwritten.iov_base = (char *)block->unwritten.iov_base + written;
			block->unwritten.iov_len -= (size_t)written;
			return write_blocks(task, 0, pipeline);
		}
		if (block->plain_size < pipeline->block_size)
			return 0;
		written -= (int64_t)block->unwritten.iov_len;
		block->is_ready = false;
		pipeline->oldest = block->next;
		dgr_channel_send(pipeline->free_blocks, &block, 0);
	}
	return await_blocks(task, pipeline);
}

/* A write to a file costs a switch of threads. So it waits for more, unless a worker is idle. */
static bool is_worth_writing(const struct pipeline *pipeline, size_t ready)
{
	return ready >= MIN(pipeline->block_count / 2, MOST_AT_ONCE) ||
	       (ready && pipeline->on_the_way < pipeline->workers);
}

static int64_t write_blocks(struct dgr_task *task, int64_t count, void *arg)
{
	struct pipeline *pipeline = arg;
	unsigned int ready = 0;

	if (count < 0)
		return count;
	for (int64_t i = 0; i < count; i++)
		pipeline->received[i]->is_ready = true;
	pipeline->on_the_way -= (size_t)count;
	for (const struct block *block = pipeline->oldest;
	     block->is_ready && ready < MOST_AT_ONCE && ready < pipeline->block_count;
	     block = block->next)
		pipeline->gathered[ready++] = block->unwritten;
	if (!is_worth_writing(pipeline, ready))
		return await_blocks(task, pipeline);
	io_uring_prep_writev(dgr_task_sqe(task), pipeline->output, pipeline->gathered, ready,
			     UINT64_MAX);
	dgr_task_then(task, free_written, pipeline);
	return DGR_PENDING;
}

static int64_t await_blocks(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = arg;

	dgr_task_then(task, write_blocks, pipeline);
	return dgr_task_channel_receive(task, pipeline->packed_blocks, pipeline->received,
					MOST_AT_ONCE);
}

static int64_t compress_block(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct block *block = arg;
	size_t size = 0;

	/* The last block may be empty, and needs a frame only if the whole input is. */
	if (block->plain_size || !pipeline->has_frame)
		size = ZSTD_compressCCtx(pipeline->contexts[dgr_task_worker(task)], block->packed,
					 ZSTD_compressBound(pipeline->block_size), block->plain,
					 block->plain_size, pipeline->level);
	/* The output has room for any input, so only the context can have lacked memory. */
	if (ZSTD_isError(size))
		return fail(task, -ENOMEM);
	block->unwritten = (struct iovec){ block->packed, size };
	return dgr_channel_send(pipeline->packed_blocks, &block, 0);
}

static int64_t take_blocks(struct dgr_task *task, void *arg);

static int64_t hand_over(struct dgr_task *task, int64_t size, void *arg)
{
	static const struct dgr_spawn_opts opts = { .sz = sizeof(opts), .name = "block" };
	struct pipeline *pipeline = arg;

	if (size < 0)
		return size;
	pipeline->has_frame |= size > 0;
	for (size_t i = 0; i < pipeline->filling_count; i++) {
		struct block *block = pipeline->filling[i];
		size_t part = MIN((size_t)size - i * pipeline->block_size, pipeline->block_size);

		block->plain_size = part;
		pipeline->on_the_way++;

		int err = dgr_task_spawn(task, compress_block, block, &opts);

		/* A task that returns ends only once its subtasks have. */
		if (err || part < pipeline->block_size)
			return err;
	}
	return take_blocks(task, pipeline);
}

static int64_t fill_blocks(struct dgr_task *task, int64_t count, void *arg)
{
	struct pipeline *pipeline = arg;

	if (count < 0)
		return count;
	pipeline->filling_count = (size_t)count;
	pipeline->next_to_fill = (pipeline->next_to_fill + (size_t)count) % pipeline->block_count;
	dgr_task_then(task, hand_over, pipeline);
	return dgr_task_read_all(task, pipeline->input, pipeline->filling[0]->plain,
				 (size_t)count * pipeline->block_size, -1, NULL);
}

/* Only blocks that lie side by side; and few, if the workers have little to do meanwhile. */
static int64_t take_blocks(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = arg;
	size_t waiting = pipeline->on_the_way;
	size_t most = MIN(pipeline->block_count - pipeline->next_to_fill, waiting + 1);

	dgr_task_then(task, fill_blocks, pipeline);
	return dgr_task_channel_receive(task, pipeline->free_blocks, pipeline->filling,
					MIN(most, pipeline->most_filled));
}

static int64_t begin(struct dgr_task *task, void *pipeline)
{
	static const struct dgr_spawn_opts opts = { .sz = sizeof(opts), .name = "writer" };

	return dgr_task_spawn(task, await_blocks, pipeline, &opts) ?: take_blocks(task, pipeline);
}

static int set_up_block(struct pipeline *pipeline, size_t index)
{
	struct block *block = &pipeline->blocks[index];

	block->next = &pipeline->blocks[(index + 1) % pipeline->block_count];
	block->plain = pipeline->plain + index * pipeline->block_size;
	block->packed = malloc(ZSTD_compressBound(pipeline->block_size));
	return block->packed ? dgr_channel_send(pipeline->free_blocks, &block, 0) : -ENOMEM;
}

static int set_up(struct dgr_executor *executor, struct pipeline *pipeline)
{
	struct stat input;

	if (fstat(pipeline->input, &input))
		return -errno;
	/* A pipe may pause, and a block that is full must not then wait for the next. */
	pipeline->most_filled = S_ISREG(input.st_mode) ? MOST_AT_ONCE : 1;
	pipeline->contexts = calloc(pipeline->workers, sizeof(ZSTD_CCtx *));
	pipeline->blocks = calloc(pipeline->block_count, sizeof(struct block));
	pipeline->plain = reallocarray(NULL, pipeline->block_count, pipeline->block_size);
	if (!pipeline->contexts || !pipeline->blocks || !pipeline->plain)
		return -ENOMEM;
	for (size_t i = 0; i < pipeline->workers; i++)
		if (!(pipeline->contexts[i] = ZSTD_createCCtx()))
			return -ENOMEM;

	int err = dgr_channel_new(executor, sizeof(struct block *), pipeline->block_count,
				  &pipeline->free_blocks);

	err = err
		      ?: dgr_channel_new(executor, sizeof(struct block *), pipeline->block_count,
					 &pipeline->packed_blocks);
	for (size_t i = 0; !err && i < pipeline->block_count; i++)
		err = set_up_block(pipeline, i);
	pipeline->oldest = pipeline->blocks;
	return err;
}

static void tear_down(struct pipeline *pipeline)
{
	for (size_t i = 0; pipeline->blocks && i < pipeline->block_count; i++)
		free(pipeline->blocks[i].packed);
	dgr_channel_free(pipeline->packed_blocks);
	for (size_t i = 0; pipeline->contexts && i < pipeline->workers; i++)
		ZSTD_freeCCtx(pipeline->contexts[i]);
	dgr_channel_free(pipeline->free_blocks);
	free(pipeline->plain);
	free(pipeline->blocks);
	free(pipeline->contexts);
}

static int run_pipeline(struct dgr_executor *executor, struct pipeline *pipeline)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts), .data = pipeline };
	struct dgr_graph *graph = NULL;
	struct dgr_run *run = NULL;
	int err = dgr_graph_new(&graph);

	err = err ?: dgr_graph_add(graph, "compress", begin, pipeline);
	err = err ?: dgr_graph_seal(graph);
	err = err ?: dgr_run_start(executor, graph, &opts, &run);
	err = err ?: dgr_run_wait(run);
	if (err == DGR_FAILED)
		err = (int)dgr_run_result(run, 0);
	dgr_run_free(run);
	dgr_graph_free(graph);
	return atomic_load(&pipeline->error) ?: err;
}

int compress_stream(struct dgr_executor *executor, int input, int output, size_t block_size,
		    int level)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };
	int err = dgr_executor_counters(executor, &counters);
	size_t per_worker =
		MAX(BLOCKS_PER_WORKER, MIN(BYTES_PER_WORKER / block_size, MOST_AT_ONCE));
	struct pipeline pipeline = { .input = input,
				     .output = output,
				     .level = level,
				     .block_size = block_size,
				     .workers = counters.workers,
				     .block_count = counters.workers * per_worker };

	err = err ?: set_up(executor, &pipeline);
	err = err ?: run_pipeline(executor, &pipeline);
	tear_down(&pipeline);
	return err;
}
