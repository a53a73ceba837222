/* The only part of the list of tasks that is compiled against the library's own structs. */
#include "inspect/layout.h"
#include "task/group.h"
#include "task/wait.h"
#include <string.h>

#define FIELD_PLACE(field, type, member)                                                           \
	[field] = { offsetof(struct type, member), sizeof(__typeof__(((struct type *)0)->member)) },

_Static_assert(!offsetof(struct runner, worker), "a pointer to one is a pointer to the other");

static const struct layout this_build = {
	.magic = LAYOUT_MAGIC,
	.field_count = FIELDS,
	.fields = { [EXTERNAL_WHOLE].size = sizeof(struct external),
		    [TRAITS_WHOLE].size = sizeof(struct traits),
		    LAYOUT_MEMBERS(FIELD_PLACE) },
};

void layout_publish(struct engine *engine)
{
	struct layout *layout = (struct layout *)(void *)engine->alive;
	const size_t from = offsetof(struct layout, magic);

	memcpy((char *)layout + from, (const char *)&this_build + from, sizeof(*layout) - from);
	layout->fields[RUN_PER_NODE].size =
		(uint32_t)run_node_bytes(&(struct dgr_graph){ .node_count = 8 }) / 8;
	layout->engine = (uintptr_t)engine;
	layout->address = (uintptr_t)layout;
}

void layout_withdraw(struct engine *engine)
{
	((struct layout *)(void *)engine->alive)->address = 0;
}
