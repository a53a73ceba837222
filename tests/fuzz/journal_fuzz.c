/*
 * libFuzzer's way into the journal's reader. Each input is read as it is, and again with its
 * checksums put right, since no mutation would find them. What is accepted must then survive the
 * rules, and being rewritten and read back.
 */
#include "journal/scope.h"

#include <assert.h>
#include <string.h>

static void reseal(char *data, size_t size)
{
	struct file_header header;
	struct batch_header batch;

	if (size < sizeof(header))
		return;
	memcpy(&header, data, sizeof(header));
	format_header(&header, header.salt, header.voided);
	memcpy(data, &header, sizeof(header));
	for (size_t at = sizeof(header), length; size - at >= sizeof(batch); at += length) {
		memcpy(&batch, data + at, sizeof(batch));
		length = sizeof(batch) + MIN(batch.size, size - at - sizeof(batch));
		format_seal(data + at, length, header.salt, at);
	}
}

/* The names are those of the fixture, from which the corpus grows. */
static struct dgr_graph *make_graph(void)
{
	static const char *const names[] = {
		"probe", "fetch", "install", "db1", "lock", "_unlock"
	};
	struct dgr_graph *graph = NULL;
	int err = dgr_graph_new(&graph);

	for (int id = 0; id < (int)ARRAY_SIZE(names) && !err; id++)
		err = dgr_graph_add(graph, names[id], NULL, NULL) < 0 ||
		      dgr_action_set_journaled(graph, id, NULL, 0) ||
		      (id && dgr_graph_require(graph, id, id - 1));
	if (err || dgr_action_set_cleanup(graph, ARRAY_SIZE(names) - 1) || dgr_graph_seal(graph))
		abort();
	return graph;
}

static void apply_rules(struct ledger *ledger, uint64_t voided)
{
	static struct dgr_graph *graph;
	struct bytes batch = { 0 }, events = { 0 };

	graph = graph ? graph : make_graph();

	struct scope scope = { .ledger = ledger, .batch = &batch, .graph = graph };
	int err = scope_open(&scope, voided);

	for (uint32_t action = 0; action < graph_actions(graph) && !err; action++)
		if (scope_judge(&scope, action) != DGR_VERDICT_RESTORED)
			err = scope_start(&scope, action, scope_earlier_failures(&scope, action)) <
				      0 ||
			      scope_end(&scope, action, 0, true, &events) < 0;
	assert(!err);
	scope_close(&scope);
	free(batch.items);
}

static void check_rewrite(const struct ledger *ledger, const struct file_header *header)
{
	struct bytes first = { 0 }, second = { 0 };
	struct ledger again = { 0 };
	struct file_header read;
	size_t good = 0;
	int err = format_snapshot(&first, ledger, header) ||
		  format_read(first.items, first.count, &again, &read, &good) ||
		  format_snapshot(&second, &again, &read);

	assert(!err && good == first.count && second.count == first.count);
	assert(memcmp(first.items, second.items, first.count) == 0);
	ledger_clear(&again);
	free(first.items);
	free(second.items);
}

static void try_file(const char *data, size_t size)
{
	struct ledger ledger = { 0 };
	struct file_header header;
	size_t good;

	if (format_read(data, size, &ledger, &header, &good) == 0 && good) {
		assert(good <= size);
		check_rewrite(&ledger, &header);
		apply_rules(&ledger, header.voided);
	}
	ledger_clear(&ledger);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *copy = malloc(size + !size);

	if (!copy)
		abort();
	try_file(memcpy(copy, data, size), size);
	reseal(copy, size);
	try_file(copy, size);
	free(copy);
	return 0;
}
