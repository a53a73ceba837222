/* A task's path is found upwards: through its parents, to its top-level run's graph. */
#include "inspect/naming.h"
#include "base/printable.h"
#include <inttypes.h>
#include <string.h>

/* A longer path loses its middle, or listing deeply nested tasks would take quadratic time. */
#define LONGEST_PATH 16

uint32_t name_text(const struct naming *naming, const char *text)
{
	struct names *texts = &naming->census->texts;
	int number = names_count(texts) ? 0 : names_add(texts, "");

	if (number >= 0)
		number = names_add(texts, text);
	if (number < 0)
		naming->peek->error = number;
	return (uint32_t)MAX(number, 0);
}

uint32_t name_at(const struct naming *naming, uint64_t address, bool is_constant)
{
	char raw[NAME_ROOM] = "";
	struct printable printable;

	for (size_t i = 0; address && i < sizeof(raw) - 1; i++)
		if (!(raw[i] = (char)peek_number(naming->peek, address + i, 1, is_constant)))
			break;
	printable_init(&printable, raw);
	return name_text(naming, printable.text);
}

uint32_t name_among(const struct naming *naming, uint64_t names, uint64_t number)
{
	struct peek *peek = naming->peek;
	uint64_t offset =
		peek_item(peek, field_address(peek, names, NAMES_OFFSETS), number, sizeof(size_t));

	return name_at(naming, peek_constant(peek, names, NAMES_TEXT) + offset, true);
}

uint32_t name_graph_of(const struct naming *naming, uint64_t run)
{
	struct peek *peek = naming->peek;

	return name_at(naming, peek_constant(peek, peek_constant(peek, run, RUN_GRAPH), GRAPH_NAME),
		       true);
}

static uint32_t name_action(const struct naming *naming, uint64_t task)
{
	struct peek *peek = naming->peek;
	uint64_t graph = peek_constant(peek, peek_constant(peek, task, TASK_RUN), RUN_GRAPH);
	uint64_t action = peek_constant(peek, task, TASK_ACTION);
	uint64_t reference = peek_item(peek, field_address(peek, graph, GRAPH_NAME_OF), action,
				       sizeof(uint32_t));
	char number[24];

	if (reference)
		return name_at(naming, peek_constant(peek, graph, GRAPH_TEXT) + reference - 1,
			       true);
	snprintf(number, sizeof(number), "#%" PRIu64, action);
	return name_text(naming, number);
}

static uint32_t name_subtask(const struct naming *naming, uint64_t subtask)
{
	uint64_t detail = peek_constant(naming->peek, subtask, SUBTASK_DETAIL);
	uint32_t name =
		detail ? name_at(naming, field_address(naming->peek, detail, DETAIL_NAME), true)
		       : 0;

	return name ?: name_text(naming, "subtask");
}

/* Join texts with slashes, from the last to the first. Empty ones are left out. */
static uint32_t join(const struct naming *naming, const uint32_t *parts, size_t count)
{
	size_t size = 1;

	if (naming->peek->error)
		return 0;
	for (size_t i = 0; i < count; i++)
		size += strlen(census_text(naming->census, parts[i])) + 1;

	char *path = malloc(size), *end = path;

	if (!path) {
		naming->peek->error = -ENOMEM;
		return 0;
	}
	for (*end = '\0'; count--;)
		if (parts[count])
			end = stpcpy(stpcpy(end, end == path ? "" : "/"),
				     census_text(naming->census, parts[count]));

	uint32_t joined = name_text(naming, path);

	free(path);
	return joined;
}

static uint64_t parent_of(struct peek *peek, uint64_t task)
{
	uint64_t subtask = peek_constant(peek, task, TASK_SUBTASK),
		 run = peek_constant(peek, task, TASK_RUN);

	if (subtask)
		return peek_constant(peek, peek_constant(peek, subtask, SUBTASK_GROUP),
				     GROUP_PARENT);
	return peek_constant(peek, run, RUN_PARENT) ? peek_constant(peek, run, RUN_PARENT_TASK) : 0;
}

void name_task(const struct naming *naming, uint64_t task, struct sighting *sighting)
{
	struct peek *peek = naming->peek;
	uint64_t run = peek_constant(peek, task, TASK_RUN),
		 root = peek_constant(peek, run, RUN_ROOT);
	uint32_t parts[LONGEST_PATH + 2] = { 0 }, count = 0;
	uint64_t above = task;

	for (; above && count < LONGEST_PATH; above = parent_of(peek, above)) {
		uint64_t subtask = peek_constant(peek, above, TASK_SUBTASK);

		parts[count++] =
			subtask ? name_subtask(naming, subtask) : name_action(naming, above);
	}
	if (above)
		parts[count++] = name_text(naming, "...");
	parts[count++] = name_graph_of(naming, root);
	sighting->path = join(naming, parts, count);
	sighting->tag = peek_constant(peek, root, RUN_TAG);
	sighting->graph = name_graph_of(naming, run);
	sighting->action = parts[0];
	if (peek_constant(peek, task, TASK_SUBTASK))
		sighting->action =
			join(naming, (uint32_t[]){ parts[0], name_action(naming, task) }, 2);
}

void name_run(const struct naming *naming, uint64_t run, struct sighting *sighting)
{
	sighting->graph = name_graph_of(naming, run);
	sighting->action = name_text(naming, "(run)");
	sighting->path = join(naming, (uint32_t[]){ sighting->action, sighting->graph }, 2);
	sighting->tag = peek_constant(naming->peek, run, RUN_TAG);
}
