/* The command's memory. Running out ends the program, so nothing here returns an error. */
#ifndef CLI_BASE_MEMORY_H
#define CLI_BASE_MEMORY_H

#include <stdarg.h>
#include <stddef.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define MIB ((size_t)1 << 20)

_Noreturn void out_of_memory(void);
void *allocate(size_t count, size_t size); /* zeroed */
char *copy_text(const char *text);

/* Bytes that grow. Zero is empty. Once anything was added, a NUL follows the data. */
struct buffer {
	char *data;
	size_t size;
	size_t capacity;
};

/* Makes room for @size more bytes and a NUL, and returns where they go. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_repeat(struct buffer *buffer, char byte, size_t count);
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
void buffer_drop_front(struct buffer *buffer, size_t size);
const char *buffer_text(struct buffer *buffer);
void buffer_fini(struct buffer *buffer);

/* A buffer also serves as an array of one type. */
#define BUFFER_PUSH(buffer, item) buffer_add(buffer, &(item), sizeof(item))
#define BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
#define BUFFER_ITEMS(buffer, type) ((type *)(void *)(buffer)->data)

/* Zeroed allocations that are all freed together. Zero is empty. */
struct arena {
	struct chunk *chunks;
	char *next;
	size_t left;
};

void *arena_alloc(struct arena *arena, size_t size);
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_text(struct arena *arena, const char *bytes, size_t size);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_fini(struct arena *arena);

#endif
