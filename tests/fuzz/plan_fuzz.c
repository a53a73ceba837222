/*
 * Feeds the plan reader arbitrary bytes, and builds and draws whatever it accepts. Nothing runs.
 *
 * This file stands in for src/cli/plan/file.c, so no real file is opened. Form feeds divide the
 * input into files. The first is the plan, and a path that ends in a digit names that part.
 */
#include "cli/plan/build.h"
#include "cli/plan/file.h"
#include "cli/plan/inputs.h"

#include <stdlib.h>
#include <string.h>

/* Larger plans are legal, but would use up the fuzzer's time. */
#define MOST_ACTIONS_BUILT 5000

static const char *input, *input_end;

bool file_is_stream(const char *path)
{
	(void)path;
	return false;
}

const char *file_directory(GPtrArray *memory, const char *path)
{
	(void)memory;
	(void)path;
	return "/plans";
}

int file_read(const char *path, GString *out)
{
	const char *part = input;

	for (char digit = '0'; part < input_end && digit <= '9'; digit++) {
		const char *end = memchr(part, '\f', (size_t)(input_end - part)) ?: input_end;

		if (path[strlen(path) - 1] == digit) {
			add_bytes(out, part, (size_t)(end - part));
			return 0;
		}
		part = end + 1;
	}
	return -ENOENT;
}

/* Any selection from a sound plan is sound too. */
static void build_selection(struct builder *builder, size_t choice)
{
	const struct plan_file *file = builder->plan->root;
	char *names[] = { (char *)file->actions[choice % (size_t)file->action_count].name->text,
			  (char *)file->actions[choice / 2 % (size_t)file->action_count].name->text,
			  NULL };
	struct step *part =
		build_plan(builder, selection_by_request(builder->plan, names, choice % 3 == 0));

	if (!part)
		abort();
	family_fini(&part->family);
}

static bool exercise(struct plan *plan, FILE *errors, size_t choice)
{
	static FILE *drawing;

	if (!plan_load(plan, "0", errors))
		return false;
	if (plan->root->total_actions > MOST_ACTIONS_BUILT)
		return true;

	struct builder builder = { .plan = plan, .journaled = true };
	struct step *whole = build_plan(&builder, NULL);

	if (!whole)
		return false;
	drawing = drawing ?: fopen("/dev/null", "we");
	dgr_graph_write_dot(whole->family.graph, drawing);
	bool sound = inputs_check(plan, whole, true);

	family_fini(&whole->family);
	if (sound && plan->root->action_count)
		build_selection(&builder, choice);
	return sound;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct plan plan;
	char *said;
	size_t said_size;
	FILE *errors = open_memstream(&said, &said_size);

	input = (const char *)data;
	input_end = input + size;

	bool accepted = exercise(&plan, errors, size);

	plan_fini(&plan);
	fclose(errors);
	/* A plan is refused exactly when something was said, and that is safe for a terminal. */
	if (accepted != (said_size == 0))
		abort();
	for (size_t i = 0; i < said_size; i++)
		if ((unsigned char)said[i] < ' ' && said[i] != '\n')
			abort();
	free(said);
	return 0;
}
