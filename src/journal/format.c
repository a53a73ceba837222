/* Encoding and decoding. The reader trusts nothing, not even what passes its checksum. */
#include "journal/format.h"
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the structs are the file's bytes");

#define MAGIC "dagring journal\n"
/* Far more than a clock can reach, and far less than would overflow. */
#define LAST_INSTANT (UINT64_MAX / 2)

enum record_type { RECORD_ENTRY = 1, RECORD_UNFINISHED, RECORD_CLOSED };

/* Begins every record. Its body, its text and its events follow. */
struct record_header {
	uint32_t type;
	uint32_t text_size; /* an identity, or the name of an entry that is new to the file */
	uint32_t events_size;
};

struct entry_body {
	uint32_t id;
	uint32_t parent;
	uint32_t number;
	struct facts facts;
} __attribute__((packed));

_Static_assert(sizeof(struct entry_body) == 76, "no padding");

void format_header(struct file_header *header, uint64_t salt, uint64_t voided)
{
	*header = (struct file_header){ .version = FORMAT_VERSION, .salt = salt, .voided = voided };
	memcpy(header->magic, MAGIC, sizeof(header->magic));
	header->checksum = XXH3_64bits(header, offsetof(struct file_header, checksum));
}

static uint64_t batch_checksum(const struct batch_header *header, uint64_t salt)
{
	return XXH3_64bits_withSeed(header, offsetof(struct batch_header, checksum), salt);
}

void format_seal(char *batch, size_t size, uint64_t salt, uint64_t offset)
{
	struct batch_header header = { .offset = offset, .size = size - sizeof(header) };

	header.records_checksum = XXH3_64bits_withSeed(batch + sizeof(header), header.size, salt);
	header.checksum = batch_checksum(&header, salt);
	memcpy(batch, &header, sizeof(header));
}

int bytes_put(struct bytes *out, const void *data, size_t size)
{
	if (!array_reserve(out, size))
		return -ENOMEM;
	if (size > 0)
		memcpy(out->items + out->count, data, size);
	out->count += size;
	return 0;
}

static int begin_batch(struct bytes *out)
{
	return bytes_put(out, &(struct batch_header){ 0 }, sizeof(struct batch_header));
}

static int put_record(struct bytes *out, enum record_type type, const void *body, size_t body_size,
		      const char *text, const struct entry *events)
{
	size_t text_size = strlen(text);
	struct record_header header = { type, (uint32_t)text_size,
					events ? events->events_size : 0 };

	if (text_size > UINT32_MAX)
		return -EFBIG;
	if ((out->count == 0 && begin_batch(out)) || bytes_put(out, &header, sizeof(header)) ||
	    bytes_put(out, body, body_size) || bytes_put(out, text, text_size) ||
	    (events && bytes_put(out, events->events, events->events_size)))
		return -ENOMEM;
	return 0;
}

static int put_entry(struct bytes *out, const struct entry *entry, const char *name)
{
	struct entry_body body = { .id = entry->id,
				   .parent = entry->parent ? entry->parent->id : 0,
				   .number = entry->number,
				   .facts = entry->facts };

	return put_record(out, RECORD_ENTRY, &body, sizeof(body), name, entry);
}

int format_add_run(struct bytes *batch, const struct ledger *ledger)
{
	return put_record(batch, ledger->identity ? RECORD_UNFINISHED : RECORD_CLOSED,
			  &ledger->run_ended, sizeof(ledger->run_ended),
			  ledger->identity ? ledger->identity : "", NULL);
}

int format_add_entry(struct bytes *batch, struct ledger *ledger, struct entry *entry)
{
	int err = entry->id ? put_entry(batch, entry, "") : 0;

	/* A new entry follows those of its ancestors that are new too, outermost first. */
	while (err == 0 && !entry->id) {
		struct entry *outermost = entry;

		while (outermost->parent && !outermost->parent->id)
			outermost = outermost->parent;
		err = ledger_assign_id(ledger, outermost);
		if (err == 0)
			err = put_entry(batch, outermost, outermost->name);
	}
	return err;
}

int format_snapshot(struct bytes *file, const struct ledger *ledger,
		    const struct file_header *header)
{
	size_t first = sizeof(*header);

	if (bytes_put(file, header, first) || begin_batch(file) || format_add_run(file, ledger))
		return -ENOMEM;
	for (size_t i = 0; i < ledger->filed.count; i++)
		if (put_entry(file, ledger->filed.items[i], ledger->filed.items[i]->name))
			return -ENOMEM;

	/* An empty batch comes last, so that damage to the real one cannot pass for a torn tail. */
	size_t second = file->count;

	if (begin_batch(file))
		return -ENOMEM;
	format_seal(file->items + first, second - first, header->salt, first);
	format_seal(file->items + second, file->count - second, header->salt, second);
	return 0;
}

/* What is left to read. */
struct cursor {
	const char *at;
	size_t left;
};

/* The next @size bytes, or NULL if there are fewer. */
static const char *take(struct cursor *in, size_t size)
{
	if (size > in->left)
		return NULL;
	in->at += size;
	in->left -= size;
	return in->at - size;
}

static bool take_copy(struct cursor *in, void *out, size_t size)
{
	const char *data = take(in, size);

	return data && memcpy(out, data, size);
}

static const char *take_text(struct cursor *in, size_t size)
{
	const char *text = take(in, size);

	return text && !memchr(text, 0, size) ? text : NULL;
}

/* Moves the clock up to an instant from the file; false if it cannot be one. */
static bool advance_clock(struct ledger *ledger, uint64_t instant)
{
	if (instant > ledger->clock)
		ledger->clock = instant;
	return instant <= LAST_INSTANT;
}

static int read_new_entry(struct ledger *ledger, const struct entry_body *body, const char *name,
			  size_t name_size)
{
	struct entry *parent = ledger_by_id(ledger, body->parent);

	if (body->parent && !parent)
		return -EBADMSG;
	return ledger_load(ledger, parent, body->number, name, name_size);
}

static int read_entry(struct cursor *in, const struct record_header *header, struct ledger *ledger)
{
	struct entry_body body;

	if (!ledger->identity || !take_copy(in, &body, sizeof(body)))
		return -EBADMSG;

	const char *name = take_text(in, header->text_size);
	const char *events = take(in, header->events_size);
	struct facts facts = body.facts;

	if (!name || !events || facts.outcome >= OUTCOME_COUNT || facts.result < 0 ||
	    !advance_clock(ledger, facts.started) || !advance_clock(ledger, facts.ended) ||
	    !advance_clock(ledger, facts.undone))
		return -EBADMSG;
	if (body.id == ledger->filed.count + 1) {
		int err = read_new_entry(ledger, &body, name, header->text_size);

		if (err < 0)
			return err;
	}

	struct entry *entry = ledger_by_id(ledger, body.id);

	if (!entry)
		return -EBADMSG;
	entry->facts = facts;
	return ledger_set_events(ledger, entry, events, header->events_size);
}

static int read_run(struct cursor *in, const struct record_header *header, struct ledger *ledger)
{
	if (!take_copy(in, &ledger->run_ended, sizeof(ledger->run_ended)))
		return -EBADMSG;

	const char *identity = take_text(in, header->text_size);

	if (!identity || header->events_size || !advance_clock(ledger, ledger->run_ended))
		return -EBADMSG;
	if (header->type == RECORD_UNFINISHED)
		return ledger_set_identity(ledger, identity, header->text_size);
	ledger_clear(ledger);
	return 0;
}

static int read_records(struct cursor in, struct ledger *ledger)
{
	int err = 0;

	while (err == 0 && in.left > 0) {
		struct record_header header;

		if (!take_copy(&in, &header, sizeof(header)))
			return -EBADMSG;
		if (header.type == RECORD_ENTRY)
			err = read_entry(&in, &header, ledger);
		else if (header.type == RECORD_UNFINISHED || header.type == RECORD_CLOSED)
			err = read_run(&in, &header, ledger);
		else
			err = -EBADMSG;
	}
	return err;
}

static bool take_batch_header(struct cursor *in, struct batch_header *header, uint64_t salt)
{
	return take_copy(in, header, sizeof(*header)) &&
	       header->checksum == batch_checksum(header, salt);
}

/*
 * @rest begins with a batch that is not whole. A crash may have lost any of its pages. But a batch
 * header anywhere after it proves that it was once durable, so then it is damaged and not torn.
 */
static int check_torn(struct cursor rest, uint64_t salt)
{
	struct batch_header header;

	while (take(&rest, 1))
		if (take_batch_header(&(struct cursor){ rest.at, rest.left }, &header, salt))
			return -EBADMSG;
	return 0;
}

static int read_batches(const char *data, size_t size, uint64_t salt, struct ledger *ledger,
			size_t *good)
{
	for (;;) {
		const struct cursor rest = { data + *good, size - *good };
		struct cursor in = rest;
		struct batch_header header;

		if (!take_batch_header(&in, &header, salt))
			return check_torn(rest, salt);
		if (header.offset != *good)
			return -EBADMSG;

		const char *records = take(&in, header.size);

		if (!records)
			return check_torn(rest, salt);
		if (header.records_checksum != XXH3_64bits_withSeed(records, header.size, salt))
			return in.left > 0 ? -EBADMSG : check_torn(rest, salt);

		int err = read_records((struct cursor){ records, header.size }, ledger);

		if (err < 0)
			return err;
		*good = size - in.left;
	}
}

/* Return: 1 for a sound header, 0 for one whose writing was cut short, or an error. */
static int read_header(const char *data, size_t size, struct file_header *header)
{
	static const struct file_header blank;
	struct file_header sound;

	if (size <= sizeof(blank) && memcmp(data, &blank, size) == 0)
		return 0;
	/* What the file lacks of its header is taken to be right. */
	format_header(header, 0, 0);
	memcpy(header, data, MIN(size, sizeof(*header)));
	if (memcmp(header->magic, MAGIC, sizeof(header->magic)) != 0)
		return -EMEDIUMTYPE;
	if (header->version > FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	if (size < sizeof(*header))
		return 0;
	format_header(&sound, header->salt, header->voided);
	return memcmp(header, &sound, sizeof(sound)) == 0 ? 1 : -EBADMSG;
}

int format_read(const char *data, size_t size, struct ledger *ledger, struct file_header *header,
		size_t *good)
{
	int err = read_header(data, size, header);

	*good = 0;
	if (err <= 0)
		return err;
	if (!advance_clock(ledger, header->voided))
		return -EBADMSG;
	*good = sizeof(*header);
	err = read_batches(data, size, header->salt, ledger, good);
	if (err)
		return err;
	if (!ledger_index(ledger)) {
		*good = sizeof(*header);
		return -EBADMSG;
	}
	for (size_t i = ledger->filed.count; i-- > 0;)
		entry_report(ledger->filed.items[i]);
	return 0;
}
