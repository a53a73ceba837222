/*
 * Open addressing with linear probing, in a power of two of slots that is at most half full.
 *
 * A slot's low bits, as many as index the table, hold a number plus one. The rest hold bits of the
 * name's hash, so that a search passes other names without fetching their text.
 *
 * This is not base/hash_table.h, whose nodes must not move. There each name would be an allocation
 * of its own, with a node of 16 bytes and at least 16 bytes of buckets, in a table of 4 KiB or
 * more. Here a name has 8 to 32 bytes of slots, and the few events or pools of a small graph
 * have 64.
 */
#include "base/names.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Where a name is, or belongs. */
struct place {
	uint32_t *slot;
	uint32_t tag;
	int number; /* or -ENOENT */
};

static struct place place_of(const struct names *names, const char *name, size_t length)
{
	/* The table's address seeds the hash, so that no fixed set of names always collides. */
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(name, length, (uintptr_t)names->slots);
	uint32_t mask = (uint32_t)names->slot_count - 1, tag = hash & ~mask;

	for (;; hash++) {
		uint32_t *slot = &names->slots[hash & mask], found = *slot ^ tag;

		if (!*slot)
			return (struct place){ slot, tag, -ENOENT };
		if (found <= mask && !strcmp(names_get(names, found - 1), name))
			return (struct place){ slot, tag, (int)found - 1 };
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
	for (uint32_t number = 0; number < names_count(names); number++) {
		const char *name = names_get(names, number);
		struct place place = place_of(names, name, strlen(name));

		*place.slot = place.tag | (number + 1);
	}
	return true;
}

int names_add(struct names *names, const char *name)
{
	if (names->offsets.count * 2 >= names->slot_count && !grow_slots(names))
		return -ENOMEM;

	size_t size = strlen(name) + 1;
	struct place place = place_of(names, name, size - 1);

	if (place.number >= 0)
		return place.number;
	if (!array_reserve(&names->text, size) || !array_reserve(&names->offsets, 1))
		return -ENOMEM;
	*array_push(&names->offsets) = names->text.count;
	memcpy(names->text.items + names->text.count, name, size);
	names->text.count += size;
	*place.slot = place.tag | names_count(names);
	return (int)names_count(names) - 1;
}

int names_find(const struct names *names, const char *name)
{
	return names->slots ? place_of(names, name, strlen(name)).number : -ENOENT;
}

void names_fini(struct names *names)
{
	free(names->text.items);
	free(names->offsets.items);
	free(names->slots);
}
