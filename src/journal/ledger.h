/*
 * The ledger: what a journal knows, in memory. No locks and no I/O.
 *
 * Entries form a tree. An action's parent is the child graph that it is in, or none at the top, and
 * a child graph's parent is the action that ran it. Instants are ticks of the ledger's own clock,
 * which only goes forward; 0 is "never". An entry never moves.
 */
#ifndef JOURNAL_LEDGER_H
#define JOURNAL_LEDGER_H

#include "base/hash_table.h"
#include "base/memory.h"

/* How an action's last attempt stands. The values are part of the file format. */
enum outcome { OUTCOME_NONE, OUTCOME_STARTED, OUTCOME_FAILED, OUTCOME_SUCCEEDED, OUTCOME_COUNT };

/* The part of an entry that is stored just as it is. */
struct facts {
	uint64_t started; /* when its last attempt began; only if it is journaled or a cleanup */
	uint64_t ended;	  /* when that attempt ended, or else began */
	uint64_t undone;  /* when a cleanup action that has it as a target last began */
	int64_t result;
	uint64_t fingerprint[2];
	uint32_t undone_by; /* that cleanup action's id */
	uint32_t failures;
	uint32_t outcome;
	uint32_t changed; /* some attempt changed something, or may have */
};

struct entry {
	struct hash_node node;
	struct facts facts;
	struct entry *parent;
	uint64_t inner; /* the latest `ended` of its descendants */
	uint64_t claim; /* the instant at which a scope last took it, to detect a second use */
	char *events;	/* the optional events of its success, each ended by a NUL */
	uint32_t events_size;
	uint32_t id;	 /* from 1, in order of first appearance in the file; 0 until then */
	uint32_t number; /* tells apart siblings that a name does not */
	char name[];
};

struct ledger {
	struct hash_table entries;   /* by parent, number and name */
	ARRAY(struct entry *) filed; /* those in the file, by id - 1; parents come first */
	size_t filed_bytes;	     /* about what a file with each of them once would take */
	uint64_t clock;
	uint64_t run_ended; /* earlier failures do not count against a limit on attempts */
	char *identity;	    /* of the unfinished run; NULL if there is none */
};

/* Finds an entry, or adds a blank one. @name need not end in a NUL. NULL means no memory. */
struct entry *ledger_entry(struct ledger *ledger, struct entry *parent, uint32_t number,
			   const char *name, size_t name_size);
/* Likewise for a caller's note: a top-level entry with a number that no action can have. Its text,
 * with the NUL, stands in the place of events. */
struct entry *ledger_note(struct ledger *ledger, const char *key);
/* The text of the note under @key, or NULL. It adds no entry. */
const char *ledger_note_text(struct ledger *ledger, const char *key);
/* Gives @entry, whose parent has an id, the next one. */
int ledger_assign_id(struct ledger *ledger, struct entry *entry);
/*
 * For the reader of a file: add a blank entry with the next id. Until ledger_index() it can only be
 * found by that, since indexing all entries at once lets their cache misses overlap.
 */
int ledger_load(struct ledger *ledger, struct entry *parent, uint32_t number, const char *name,
		size_t name_size);
/* Returns false if two entries have the same parent, number and name. */
bool ledger_index(struct ledger *ledger);
/* The entry with @id, or NULL. */
struct entry *ledger_by_id(const struct ledger *ledger, uint32_t id);
int ledger_set_events(struct ledger *ledger, struct entry *entry, const char *events, size_t size);
int ledger_set_identity(struct ledger *ledger, const char *identity, size_t size);
/* Frees @entry, unless it is NULL or in the file. Nothing may point to it any longer. */
void ledger_drop_if_unfiled(struct ledger *ledger, struct entry *entry);
/* Forgets all but the clock, and frees all memory. */
void ledger_clear(struct ledger *ledger);

/* When an action, or any descendant, last began or ended an attempt. */
static inline uint64_t entry_last_ran(const struct entry *entry)
{
	return MAX(entry->inner, entry->facts.ended);
}

/* Brings the `inner` of @entry's parent up to date with @entry. */
static inline void entry_report(const struct entry *entry)
{
	if (entry->parent)
		entry->parent->inner = MAX(entry->parent->inner, entry_last_ran(entry));
}

#endif
