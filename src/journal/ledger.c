/* The ledger's tables: entries by name, and by id. */
#include "journal/ledger.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static char *copy_text(const char *text, size_t size)
{
	char *copy = calloc(1, size + 1);

	return copy ? memcpy(copy, text, size) : NULL;
}

/* Keeps the table at most half full. */
static int make_room(struct ledger *ledger)
{
	if (2 * ledger->entry_count < ledger->slot_count)
		return 0;

	size_t count = ledger->slot_count ? 2 * ledger->slot_count : 64;
	struct entry **slots = calloc(count, sizeof(*slots));

	if (!slots)
		return -ENOMEM;
	for (size_t old = 0; old < ledger->slot_count; old++) {
		struct entry *entry = ledger->slots[old];

		if (!entry)
			continue;
		size_t at = entry->hash & (count - 1);

		while (slots[at])
			at = (at + 1) & (count - 1);
		slots[at] = entry;
	}
	free(ledger->slots);
	ledger->slots = slots;
	ledger->slot_count = count;
	return 0;
}

struct entry *ledger_entry(struct ledger *ledger, struct entry *parent, uint32_t number,
			   const char *name, size_t name_size)
{
	if (make_room(ledger) < 0)
		return NULL;

	uint64_t seed = (uintptr_t)parent ^ (uint64_t)number << 32;
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(name, name_size, seed);
	size_t at = hash & (ledger->slot_count - 1);
	struct entry *entry;

	for (; (entry = ledger->slots[at]); at = (at + 1) & (ledger->slot_count - 1))
		if (entry->hash == hash && entry->parent == parent && entry->number == number &&
		    strncmp(entry->name, name, name_size) == 0 && !entry->name[name_size])
			return entry;

	entry = calloc(1, sizeof(*entry) + name_size + 1);
	if (!entry)
		return NULL;
	entry->parent = parent;
	entry->number = number;
	entry->hash = hash;
	memcpy(entry->name, name, name_size);
	ledger->slots[at] = entry;
	ledger->entry_count++;
	return entry;
}

struct entry *ledger_note(struct ledger *ledger, const char *key)
{
	return ledger_entry(ledger, NULL, UINT32_MAX, key, strlen(key));
}

int ledger_file(struct ledger *ledger, struct entry *entry)
{
	if (ledger->filed.count == UINT32_MAX)
		return -EFBIG;
	if (!array_reserve(&ledger->filed, 1))
		return -ENOMEM;
	*array_push(&ledger->filed) = entry;
	ledger->filed_bytes += sizeof(*entry) + strlen(entry->name);
	entry->id = (uint32_t)ledger->filed.count;
	return 0;
}

struct entry *ledger_by_id(const struct ledger *ledger, uint32_t id)
{
	return id > 0 && id <= ledger->filed.count ? ledger->filed.items[id - 1] : NULL;
}

int ledger_set_events(struct ledger *ledger, struct entry *entry, const char *events, size_t size)
{
	char *copy = size ? copy_text(events, size) : NULL;

	if (size && !copy)
		return -ENOMEM;
	free(entry->events);
	ledger->filed_bytes += size - entry->events_size;
	entry->events = copy;
	entry->events_size = (uint32_t)size;
	return 0;
}

int ledger_set_identity(struct ledger *ledger, const char *identity, size_t size)
{
	char *copy = copy_text(identity, size);

	if (!copy)
		return -ENOMEM;
	free(ledger->identity);
	ledger->identity = copy;
	return 0;
}

void ledger_clear(struct ledger *ledger)
{
	for (size_t at = 0; at < ledger->slot_count; at++) {
		if (ledger->slots[at])
			free(ledger->slots[at]->events);
		free(ledger->slots[at]);
	}
	free(ledger->slots);
	free(ledger->filed.items);
	free(ledger->identity);
	*ledger = (struct ledger){ .clock = ledger->clock };
}
