/*
 * Waiting to be completed from outside. A token may outlive its task, so it points to a cell, which
 * is reused but freed only with the executor. The cell's serial is odd while a token is out.
 * Whoever makes it even, the token's holder or an interrupt, owns the one completion.
 */
#include "ops/token.h"
#include "sched/wake.h"
#include "task/wait.h"

struct cell {
	_Atomic uint64_t serial;
	struct runner *home; /* the worker to whose free list it returns */
	union {
		struct dgr_task *task;
		struct stack_node link;
	};
};

struct token_block {
	struct token_block *older;
	struct cell cells[170]; /* to fill 4 KiB */
};

void token_cache_fini(struct token_cache *cache)
{
	for (struct token_block *block; (block = cache->blocks); free(block))
		cache->blocks = block->older;
}

static void free_cell(struct token_cache *cache, struct cell *cell)
{
	cell->link.next = cache->free;
	cache->free = &cell->link;
}

static struct cell *take_cell(struct runner *runner)
{
	struct token_cache *cache = &runner->tokens;

	if (!cache->free && !(cache->free = stack_take(&cache->returned))) {
		struct token_block *block = calloc(1, sizeof(*block));

		if (!block)
			return NULL;
		block->older = cache->blocks;
		cache->blocks = block;
		for (size_t i = 0; i < ARRAY_SIZE(block->cells); i++) {
			block->cells[i].home = runner;
			free_cell(cache, &block->cells[i]);
		}
	}

	struct cell *cell = container_of(cache->free, struct cell, link);

	cache->free = cell->link.next;
	return cell;
}

/* The token's serial is 0 if it has no cell: the task was interrupted, or there was no memory. */
static struct dgr_token *token_of(struct dgr_task *task)
{
	return task_state(task, struct dgr_token);
}

static int64_t return_cell(struct dgr_task *task, int64_t result)
{
	struct cell *cell = token_of(task)->owner;

	if (cell->home == task->runner)
		free_cell(&cell->home->tokens, cell);
	else
		stack_push(&cell->home->tokens.returned, &cell->link);
	return result;
}

/* Returns whether the caller has won the right to complete the wait. */
static bool redeem(struct dgr_token token)
{
	/* Acquire: pairs with the release in dgr_task_token(), which publishes the task. */
	return token.serial % 2 &&
	       compare_exchange(&((struct cell *)token.owner)->serial, &token.serial,
				token.serial + 1, acquire, relaxed);
}

static bool drop(struct dgr_task *task)
{
	if (!token_of(task)->serial)
		return true;
	/* Its holder is waking the task, which therefore has to wait. */
	if (!redeem(*token_of(task)))
		return false;
	return_cell(task, 0);
	return true;
}

static void interrupt(struct dgr_task *task)
{
	if (redeem(*token_of(task)))
		task_wake(task, -ECANCELED, task_worker(task));
}

struct dgr_token dgr_task_token(struct dgr_task *task)
{
	static const struct wait_ops ops = {
		.interrupt = interrupt, .drop = drop, .finish = return_cell, .label.kind = "token"
	};
	static const struct cell stale;
	struct dgr_token token = { (void *)&stale, 0 };

	if (!task_begin_wait(task, &ops))
		return token;
	/* A stale token, so that a loop that completes each token at once still ends. */
	if (task_check_interrupt(task))
		return *token_of(task) = token;

	struct cell *cell = take_cell(task->runner);

	if (cell) {
		/* Relaxed: nobody changes an even serial. Release: pairs with redeem(). */
		token = (struct dgr_token){ cell, load(&cell->serial, relaxed) + 1 };
		cell->task = task;
		store(&cell->serial, token.serial, release);
	} else {
		task->attempt.fault = -ENOMEM;
	}
	return *token_of(task) = token;
}

int dgr_token_complete(struct dgr_token token, int64_t result)
{
	const struct cell *cell = token.owner;

	if (!cell || result == DGR_PENDING)
		return -EINVAL;
	if (cell->home && engine_is_forked(cell->home->engine))
		return -ECHILD;
	if (!redeem(token))
		return -ESTALE;

	struct worker *here = sched_current(&cell->home->engine->sched);

	task_wake(cell->task, result, here);
	if (here)
		worker_share(here);
	return 0;
}
