/* Each node has a bit for each producer, and passes its bits on in topological order. */
#include "cli/plan/outputs.h"

#include "cli/plan/waits.h"

#define WORD_BITS 64

static size_t words_of(const struct plan_file *file)
{
	return (file->producer_count + WORD_BITS - 1) / WORD_BITS;
}

static uint64_t *bits_of(const struct plan_file *file, ptrdiff_t node)
{
	return file->awaited + (size_t)node * words_of(file);
}

/* Nodes on a cycle are never reached. The cycle is reported when the file is built. */
static void pass_bits_on(const struct plan_file *file, const struct waits *waits)
{
	g_autofree int *pending = g_new0(int, (size_t)waits->count);
	g_autofree int *ready = g_new(int, (size_t)waits->count);
	size_t count = 0;

	for (int node = 0; node < waits->count; node++) {
		for (const struct wait *wait = waits->in[node]; wait; wait = wait->in)
			pending[node]++;
		if (!pending[node])
			ready[count++] = node;
	}
	while (count) {
		for (const struct wait *wait = waits->out[ready[--count]]; wait; wait = wait->out) {
			for (size_t i = 0; i < words_of(file); i++)
				bits_of(file, wait->waiter)[i] |= bits_of(file, wait->target)[i];
			if (--pending[wait->waiter] == 0)
				ready[count++] = wait->waiter;
		}
	}
}

void outputs_trace(struct plan_file *file, GPtrArray *memory)
{
	if (!file->total_outputs)
		return;

	const struct waits *waits = waits_of(file, memory);

	file->producers = own(memory, g_new(int, file->total_outputs));
	for (int i = 0; i < file->action_count; i++) {
		const struct action *action = &file->actions[i];

		if (action->output ||
		    (action->nested && action->nested->total_outputs && !action_has_items(action)))
			file->producers[file->producer_count++] = i;
	}
	file->awaited = own(memory, g_new0(uint64_t, (size_t)waits->count * words_of(file)));
	for (size_t i = 0; i < file->producer_count; i++)
		bits_of(file, file->producers[i])[i / WORD_BITS] |= 1ULL << i % WORD_BITS;
	pass_bits_on(file, waits);
}

bool outputs_reach(const struct plan_file *file, size_t producer, const struct action *action)
{
	ptrdiff_t node = action - file->actions;

	return node != file->producers[producer] &&
	       (bits_of(file, node)[producer / WORD_BITS] >> producer % WORD_BITS & 1);
}
