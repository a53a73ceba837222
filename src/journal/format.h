/*
 * The bytes of a journal file, to and from a ledger. docs/journal.md describes them.
 *
 * A file is a header and then batches of records. A record holds the whole state of one entry, or
 * of the run, so the last one wins. A batch is written only once all before it is durable: that is
 * what lets the reader tell a torn write, which can only be last, from damage.
 */
#ifndef JOURNAL_FORMAT_H
#define JOURNAL_FORMAT_H

#include "journal/ledger.h"

#define FORMAT_VERSION 1

struct file_header {
	char magic[16];
	uint64_t version;
	uint64_t salt;	 /* seeds the batches' checksums, so that no other file's can pass */
	uint64_t voided; /* no success from before this instant stands */
	uint64_t checksum;
};

struct batch_header {
	uint64_t offset; /* of this header, in the file */
	uint64_t size;	 /* of the records that follow */
	uint64_t records_checksum;
	uint64_t checksum;
};

struct bytes {
	char *items;
	size_t count;
	size_t capacity;
};

int bytes_put(struct bytes *out, const void *data, size_t size);

void format_header(struct file_header *header, uint64_t salt, uint64_t voided);

/* These append to a batch, and begin it if it is empty. After an error it must not be written. */
int format_add_run(struct bytes *batch, const struct ledger *ledger);
int format_add_entry(struct bytes *batch, struct ledger *ledger, struct entry *entry);
/* Makes the @size bytes at @batch ready to be written at @offset. */
void format_seal(char *batch, size_t size, uint64_t salt, uint64_t offset);

/* Fills the empty @file with a whole journal that holds each entry once. */
int format_snapshot(struct bytes *file, const struct ledger *ledger,
		    const struct file_header *header);

/*
 * Reads a whole file into the empty @ledger and @header. @good receives the size of the part that
 * is sound, which is 0 if not even the header was written. Errors are dgr_journal_open()'s.
 */
int format_read(const char *data, size_t size, struct ledger *ledger, struct file_header *header,
		size_t *good);

#endif
