/*
 * A pipeline of read, compress and ordered write, in bounded memory.
 *
 * One task reads. It takes a block from the channel of free ones, fills it, and spawns a subtask
 * that compresses it. The blocks form a ring, and each has a channel on which it is told that it is
 * its turn to write. So they are written, and become free again, in the order of the input.
 */
#include "compress.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <zstd.h>

/* Enough that no worker runs dry while blocks wait to be written. */
#define BLOCKS_PER_WORKER 8

struct block {
	struct block *next;
	struct dgr_channel *turn;
	char baton;
	char *plain, *packed;
	size_t plain_size, packed_size;
};

struct pipeline {
	int input, output, level;
	size_t block_size, workers, block_count;
	struct block *blocks, *filling;
	struct dgr_channel *free_blocks;
	ZSTD_CCtx **contexts; /* by worker, and so used without a lock */
	bool has_frame;
	atomic_int error;
};

/* Later blocks wait for a turn that will not come, so the whole run must stop. */
static int64_t fail(struct dgr_task *task, int64_t error)
{
	struct pipeline *pipeline = dgr_task_data(task);

	atomic_compare_exchange_strong(&pipeline->error, &(int){ 0 }, (int)error);
	dgr_run_cancel(dgr_task_run(task));
	return error;
}

static int64_t pass_turn(struct dgr_task *task, int64_t written, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct block *block = arg;

	if (written < 0)
		return fail(task, written);
	/* Both channels have room for all that can be sent. */
	return dgr_channel_send(pipeline->free_blocks, &block, 0)
		       ?: dgr_channel_send(block->next->turn, "", 0);
}

static int64_t write_block(struct dgr_task *task, int64_t received, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct block *block = arg;

	if (received < 0)
		return received;
	dgr_task_then(task, pass_turn, block);
	return dgr_task_write_all(task, pipeline->output, block->packed, block->packed_size, -1,
				  NULL);
}

static int64_t compress_block(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = dgr_task_data(task);
	struct block *block = arg;

	block->packed_size =
		ZSTD_compressCCtx(pipeline->contexts[dgr_task_worker(task)], block->packed,
				  ZSTD_compressBound(pipeline->block_size), block->plain,
				  block->plain_size, pipeline->level);
	/* The output has room for any input, so only the context can have lacked memory. */
	if (ZSTD_isError(block->packed_size))
		return fail(task, -ENOMEM);
	dgr_task_then(task, write_block, block);
	return dgr_task_channel_receive(task, block->turn, &block->baton, 1);
}

static int64_t take_block(struct dgr_task *task, void *arg);

static int64_t hand_over(struct dgr_task *task, int64_t size, void *arg)
{
	static const struct dgr_spawn_opts opts = { .sz = sizeof(opts), .name = "block" };
	struct pipeline *pipeline = arg;

	/* Even an empty input needs a frame. */
	if (size < 0 || (!size && pipeline->has_frame))
		return size;
	pipeline->has_frame = true;
	pipeline->filling->plain_size = (size_t)size;

	int err = dgr_task_spawn(task, compress_block, pipeline->filling, &opts);

	/* A task that returns ends only once its subtasks have. */
	return err || (size_t)size < pipeline->block_size ? err : take_block(task, pipeline);
}

static int64_t fill_block(struct dgr_task *task, int64_t received, void *arg)
{
	struct pipeline *pipeline = arg;

	if (received < 0)
		return received;
	dgr_task_then(task, hand_over, pipeline);
	return dgr_task_read_all(task, pipeline->input, pipeline->filling->plain,
				 pipeline->block_size, -1, NULL);
}

static int64_t take_block(struct dgr_task *task, void *arg)
{
	struct pipeline *pipeline = arg;

	dgr_task_then(task, fill_block, pipeline);
	return dgr_task_channel_receive(task, pipeline->free_blocks, &pipeline->filling, 1);
}

static int set_up_block(struct dgr_executor *executor, struct pipeline *pipeline, size_t index)
{
	struct block *block = &pipeline->blocks[index];

	block->next = &pipeline->blocks[(index + 1) % pipeline->block_count];
	block->plain = malloc(pipeline->block_size + ZSTD_compressBound(pipeline->block_size));
	if (!block->plain)
		return -ENOMEM;
	block->packed = block->plain + pipeline->block_size;
	return dgr_channel_new(executor, 1, 1, &block->turn)
		       ?: dgr_channel_send(pipeline->free_blocks, &block, 0);
}

static int set_up(struct dgr_executor *executor, struct pipeline *pipeline)
{
	pipeline->contexts = calloc(pipeline->workers, sizeof(ZSTD_CCtx *));
	pipeline->blocks = calloc(pipeline->block_count, sizeof(struct block));
	if (!pipeline->contexts || !pipeline->blocks)
		return -ENOMEM;
	for (size_t i = 0; i < pipeline->workers; i++)
		if (!(pipeline->contexts[i] = ZSTD_createCCtx()))
			return -ENOMEM;

	int err = dgr_channel_new(executor, sizeof(struct block *), pipeline->block_count,
				  &pipeline->free_blocks);

	for (size_t i = 0; !err && i < pipeline->block_count; i++)
		err = set_up_block(executor, pipeline, i);
	return err ?: dgr_channel_send(pipeline->blocks[0].turn, "", 0);
}

static void tear_down(struct pipeline *pipeline)
{
	for (size_t i = 0; pipeline->blocks && i < pipeline->block_count; i++) {
		dgr_channel_free(pipeline->blocks[i].turn);
		free(pipeline->blocks[i].plain);
	}
	for (size_t i = 0; pipeline->contexts && i < pipeline->workers; i++)
		ZSTD_freeCCtx(pipeline->contexts[i]);
	dgr_channel_free(pipeline->free_blocks);
	free(pipeline->blocks);
	free(pipeline->contexts);
}

static int run_pipeline(struct dgr_executor *executor, struct pipeline *pipeline)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts), .data = pipeline };
	struct dgr_graph *graph = NULL;
	struct dgr_run *run = NULL;
	int err = dgr_graph_new(&graph);

	err = err ?: dgr_graph_add(graph, "compress", take_block, pipeline);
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
	struct pipeline pipeline = { .input = input,
				     .output = output,
				     .level = level,
				     .block_size = block_size,
				     .workers = counters.workers,
				     .block_count = BLOCKS_PER_WORKER * counters.workers };

	err = err ?: set_up(executor, &pipeline);
	err = err ?: run_pipeline(executor, &pipeline);
	tear_down(&pipeline);
	return err;
}
