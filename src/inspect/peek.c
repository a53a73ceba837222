/* Copies memory in aligned blocks, which cross no page, and keeps the recent ones. */
#include "inspect/peek.h"
#include "base/list.h"
#include <string.h>
#include <sys/uio.h>

#define BLOCK_SIZE 1024
#define BLOCKS 128
/* How often the walk of one list may meet a link that is being removed, before it stops there.
 * Links are added at the end, so only at the end can that keep happening. */
#define MOST_SLIPS 64

struct block {
	uint64_t address, epoch;
	unsigned char bytes[BLOCK_SIZE];
};

int peek_init(struct peek *peek, pid_t thread)
{
	*peek = (struct peek){ .thread = thread, .epoch = 1, .trusted_epoch = 1 };
	peek->blocks = calloc(BLOCKS, sizeof(*peek->blocks));
	return peek->blocks ? 0 : -ENOMEM;
}

void peek_fini(struct peek *peek)
{
	free(peek->blocks);
}

static const unsigned char *block_at(struct peek *peek, uint64_t address, bool is_constant)
{
	struct block *block = &peek->blocks[address / BLOCK_SIZE % BLOCKS];

	if (block->address == address &&
	    block->epoch >= (is_constant ? peek->trusted_epoch : peek->epoch))
		return block->bytes;
	block->address = address;
	block->epoch = peek->epoch;

	struct iovec to = { block->bytes, BLOCK_SIZE };
	struct iovec from = { (void *)(uintptr_t)address, BLOCK_SIZE };
	ssize_t copied = process_vm_readv(peek->thread, &to, 1, &from, 1, 0);

	if (copied < 0 && errno != EFAULT && !peek->error)
		peek->error = -errno;
	if (copied != BLOCK_SIZE)
		memset(block->bytes, 0, BLOCK_SIZE);
	return block->bytes;
}

void peek_forget(struct peek *peek, bool all)
{
	peek->epoch++;
	if (all)
		peek->trusted_epoch = peek->epoch;
}

void peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size, bool is_constant)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % BLOCK_SIZE;

		part = MIN(size - done, BLOCK_SIZE - offset);
		memcpy((char *)out + done,
		       block_at(peek, address + done - offset, is_constant) + offset, part);
	}
}

uint64_t peek_number(struct peek *peek, uint64_t address, size_t size, bool is_constant)
{
	union {
		uint8_t byte;
		uint16_t half;
		uint32_t word;
		uint64_t whole;
	} number = { .whole = 0 };

	peek_bytes(peek, address, &number, MIN(size, sizeof(number)), is_constant);
	return size == 1   ? number.byte
	       : size == 2 ? number.half
	       : size == 4 ? number.word
			   : number.whole;
}

uint64_t peek_member(struct peek *peek, uint64_t object, enum field field, bool is_constant)
{
	if (!object)
		return 0;
	return peek_number(peek, field_address(peek, object, field), field_size(peek, field),
			   is_constant);
}

uint64_t peek_item(struct peek *peek, uint64_t array, uint64_t index, size_t size)
{
	if (index >= peek_constant(peek, array, ARRAY_COUNT))
		return 0;
	return peek_number(peek, peek_constant(peek, array, ARRAY_ITEMS) + index * size, size,
			   true);
}

uint64_t peek_names_count(struct peek *peek, uint64_t names)
{
	return peek_constant(peek, field_address(peek, names, NAMES_OFFSETS), ARRAY_COUNT);
}

int peek_layout(struct peek *peek, uint64_t address)
{
	struct layout *layout = &peek->layout;

	peek_forget(peek, true);
	peek_bytes(peek, address, layout, sizeof(*layout), false);
	if (peek->error)
		return peek->error;
	if (layout->address != address ||
	    memcmp(layout->magic, LAYOUT_MAGIC, strlen(LAYOUT_MAGIC) - 1) != 0)
		return -ENOENT;
	if (memcmp(layout->magic, LAYOUT_MAGIC, sizeof(LAYOUT_MAGIC)) != 0 ||
	    layout->field_count < FIELDS)
		return -EPROTO;
	return 0;
}

void peek_push(struct peek *peek, struct addresses *addresses, uint64_t address)
{
	if (array_reserve(addresses, 1))
		*array_push(addresses) = address;
	else
		peek->error = -ENOMEM;
}

struct link_copy {
	uint64_t next, prev;
};

static struct link_copy link_at(struct peek *peek, uint64_t address)
{
	struct list link;

	peek_forget(peek, false);
	peek_bytes(peek, address, &link, sizeof(link), false);
	return (struct link_copy){ (uintptr_t)link.next, (uintptr_t)link.prev };
}

/* Drop links from the end of @out, down to @first, until one is still where it was. */
static struct link_copy step_back(struct peek *peek, uint64_t head, struct addresses *out,
				  size_t first)
{
	for (; out->count > first; out->count--) {
		uint64_t last = out->items[out->count - 1];
		uint64_t before = out->count - 1 > first ? out->items[out->count - 2] : head;
		struct link_copy link = link_at(peek, last);

		if (link.prev == before && link_at(peek, before).next == last)
			return link;
	}
	return link_at(peek, head);
}

void peek_list(struct peek *peek, uint64_t head, struct addresses *out)
{
	size_t first = out->count;
	struct link_copy link = link_at(peek, head);

	for (int slips = 0; link.next != head && slips < MOST_SLIPS && !peek->error;) {
		uint64_t last = out->count > first ? out->items[out->count - 1] : head;
		uint64_t next = link.next;

		/* Links that were reused have led into another list, and round it. */
		if (out->count > first && next == out->items[(first + out->count) / 2])
			break;
		link = link_at(peek, next);
		if (link.prev == last) {
			peek_push(peek, out, next);
		} else {
			link = step_back(peek, head, out, first);
			slips++;
		}
	}
}

bool peek_is_linked(struct peek *peek, uint64_t address)
{
	struct link_copy link = link_at(peek, address);

	/* One neighbour may be leaving. */
	return link_at(peek, link.prev).next == address || link_at(peek, link.next).prev == address;
}
