/* Open addressing with linear probing, in a power of two of slots that is at most half full. */
#include "base/names.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* The slot that holds @name, or the free one where it belongs. */
static uint32_t *slot_of(const struct names *names, const char *name)
{
	/* The table's address seeds the hash, so that no fixed set of names always collides. */
	for (size_t i = XXH3_64bits_withSeed(name, strlen(name), (uintptr_t)names->slots);; i++) {
		uint32_t *slot = &names->slots[i & (names->slot_count - 1)];

		if (!*slot || !strcmp(names_get(names, *slot - 1), name))
			return slot;
	}
}

static bool grow_slots(struct names *names)
{
	size_t slot_count = MAX(names->slot_count * 4, 16);
	uint32_t *slots = calloc(slot_count, sizeof(*slots));

	if (!slots)
		return false;
	free(names->slots);
	names->slots = slots;
	names->slot_count = slot_count;
	for (uint32_t number = 0; number < names_count(names); number++)
		*slot_of(names, names_get(names, number)) = number + 1;
	return true;
}

int names_add(struct names *names, const char *name)
{
	if (names->offsets.count * 2 >= names->slot_count && !grow_slots(names))
		return -ENOMEM;

	uint32_t *slot = slot_of(names, name);

	if (!*slot) {
		size_t size = strlen(name) + 1;

		if (!array_reserve(&names->text, size) || !array_reserve(&names->offsets, 1))
			return -ENOMEM;
		*array_push(&names->offsets) = names->text.count;
		memcpy(names->text.items + names->text.count, name, size);
		names->text.count += size;
		*slot = names_count(names);
	}
	return (int)*slot - 1;
}

int names_find(const struct names *names, const char *name)
{
	uint32_t slot = names->slots ? *slot_of(names, name) : 0;

	return slot ? (int)slot - 1 : -ENOENT;
}

void names_fini(struct names *names)
{
	free(names->text.items);
	free(names->offsets.items);
	free(names->slots);
}
