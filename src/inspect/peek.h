/*
 * Reading memory that its owners go on changing and freeing, in this process or another. The kernel
 * makes every copy, so a bad address gives zeros and no fault. Nothing is locked, so neither side
 * ever waits for the other. The reader must check afterwards that what it read held still.
 */
#ifndef INSPECT_PEEK_H
#define INSPECT_PEEK_H

#include "base/memory.h"
#include "inspect/layout.h"
#include <sys/types.h>

struct peek {
	pid_t thread;
	int error; /* a failure that is not a bad address, or 0 */
	/* The oldest epoch of a copy that may be used: for what may change, and for constants. */
	uint64_t epoch, trusted_epoch;
	struct block *blocks; /* copies of what has been read */
	struct layout layout;
};

struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

/* @thread is any live one of the process that is to be read. */
int peek_init(struct peek *peek, pid_t thread);
void peek_fini(struct peek *peek);
/* Returns -ENOENT if there is no layout at @address, or -EPROTO for one that is not understood. */
int peek_layout(struct peek *peek, uint64_t address);

/*
 * Drop the copies of what may change. With @all, drop those of constants too, which is needed if an
 * object may have been made, since they were copied, at the address of a freed one.
 */
void peek_forget(struct peek *peek, bool all);

/* With @is_constant, the bytes do not change while their object lives: an old copy will do. */
void peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size, bool is_constant);
uint64_t peek_number(struct peek *peek, uint64_t address, size_t size, bool is_constant);

static inline uint64_t field_address(const struct peek *peek, uint64_t object, enum field field)
{
	return object + peek->layout.fields[field].offset;
}

static inline uint32_t field_size(const struct peek *peek, enum field field)
{
	return peek->layout.fields[field].size;
}

/* This gives 0 for an @object of 0. */
uint64_t peek_member(struct peek *peek, uint64_t object, enum field field, bool is_constant);
#define peek_field(peek, object, field) peek_member(peek, object, field, false)
#define peek_constant(peek, object, field) peek_member(peek, object, field, true)
/* An item of the constant ARRAY() at @array, or 0 past its end. */
uint64_t peek_item(struct peek *peek, uint64_t array, uint64_t index, size_t size);
/* How many names the constant struct names at @names has. */
uint64_t peek_names_count(struct peek *peek, uint64_t names);

/* Append the links of the list at @head. Those that join or leave it meanwhile may be missing. */
void peek_list(struct peek *peek, uint64_t head, struct addresses *out);
/* Whether the link at @address is in a list. */
bool peek_is_linked(struct peek *peek, uint64_t address);

/* With no memory, this sets the error. */
void peek_push(struct peek *peek, struct addresses *addresses, uint64_t address);

#endif
