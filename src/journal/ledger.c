/* The ledger's tables: entries by name, and by id. */
#include "journal/ledger.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define NOTE_NUMBER UINT32_MAX
#define PREFETCH_ENTRIES 16

static char *copy_text(const char *text, size_t size)
{
	char *copy = calloc(1, size + 1);

	return copy ? memcpy(copy, text, size) : NULL;
}

/* What an entry is found by. The name need not end in a NUL. */
struct key {
	struct entry *parent;
	uint32_t number;
	const char *name;
	size_t name_size;
	uint64_t hash;
};

static struct key key_of(struct entry *parent, uint32_t number, const char *name, size_t name_size)
{
	uint64_t seed = (uintptr_t)parent ^ (uint64_t)number << 32;

	return (struct key){ parent, number, name, name_size,
			     XXH3_64bits_withSeed(name, name_size, seed) };
}

static struct entry *find(struct ledger *ledger, struct key key)
{
	for_each_match(node, &ledger->entries, key.hash) {
		struct entry *entry = container_of(node, struct entry, node);

		if (entry->parent == key.parent && entry->number == key.number &&
		    strncmp(entry->name, key.name, key.name_size) == 0 &&
		    !entry->name[key.name_size])
			return entry;
	}
	return NULL;
}

static struct entry *new_entry(struct key key)
{
	struct entry *entry = calloc(1, sizeof(*entry) + key.name_size + 1);

	if (!entry)
		return NULL;
	entry->parent = key.parent;
	entry->number = key.number;
	entry->node.hash = key.hash;
	memcpy(entry->name, key.name, key.name_size);
	return entry;
}

struct entry *ledger_entry(struct ledger *ledger, struct entry *parent, uint32_t number,
			   const char *name, size_t name_size)
{
	struct key key = key_of(parent, number, name, name_size);
	struct entry *entry = find(ledger, key);

	if (!entry && (entry = new_entry(key)))
		hash_add(&ledger->entries, &entry->node);
	return entry;
}

struct entry *ledger_note(struct ledger *ledger, const char *key)
{
	return ledger_entry(ledger, NULL, NOTE_NUMBER, key, strlen(key));
}

const char *ledger_note_text(struct ledger *ledger, const char *key)
{
	const struct entry *note = find(ledger, key_of(NULL, NOTE_NUMBER, key, strlen(key)));

	return note ? note->events : NULL;
}

int ledger_assign_id(struct ledger *ledger, struct entry *entry)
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

int ledger_load(struct ledger *ledger, struct entry *parent, uint32_t number, const char *name,
		size_t name_size)
{
	struct entry *entry = new_entry(key_of(parent, number, name, name_size));
	int err = entry ? ledger_assign_id(ledger, entry) : -ENOMEM;

	if (err)
		free(entry);
	return err;
}

bool ledger_index(struct ledger *ledger)
{
	struct entry **filed = ledger->filed.items;

	hash_reserve(&ledger->entries, ledger->filed.count);
	for (size_t i = 0; i < ledger->filed.count; i++) {
		struct entry *entry = filed[i];

		if (i + PREFETCH_ENTRIES < ledger->filed.count)
			__builtin_prefetch(hash_bucket(&ledger->entries,
						       filed[i + PREFETCH_ENTRIES]->node.hash));
		if (find(ledger, (struct key){ entry->parent, entry->number, entry->name,
					       strlen(entry->name), entry->node.hash }))
			return false;
		hash_add(&ledger->entries, &entry->node);
	}
	return true;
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

static void free_entry(struct entry *entry)
{
	free(entry->events);
	free(entry);
}

static void free_if_unfiled(struct hash_node *node, void *arg)
{
	struct entry *entry = container_of(node, struct entry, node);

	(void)arg;
	if (!entry->id)
		free_entry(entry);
}

void ledger_drop_if_unfiled(struct ledger *ledger, struct entry *entry)
{
	if (!entry || entry->id)
		return;
	hash_remove(&ledger->entries, &entry->node);
	free_entry(entry);
}

void ledger_clear(struct ledger *ledger)
{
	/* The order of ids is about that of memory, so it is far quicker than the table's. */
	if (ledger->entries.count > ledger->filed.count)
		hash_for_each(&ledger->entries, free_if_unfiled, NULL);
	for (size_t i = 0; i < ledger->filed.count; i++)
		free_entry(ledger->filed.items[i]);
	hash_fini(&ledger->entries);
	free(ledger->filed.items);
	free(ledger->identity);
	*ledger = (struct ledger){ .clock = ledger->clock };
}
