/* Growing buffers and arenas. */
#include "cli/base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_CHUNK ((size_t)4 << 10)

struct chunk {
	struct chunk *next;
	char bytes[];
};

void out_of_memory(void)
{
	fputs("dagring: out of memory\n", stderr);
	_Exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);

	if (!memory)
		out_of_memory();
	return memory;
}

char *copy_text(const char *text)
{
	return memcpy(allocate(strlen(text) + 1, 1), text, strlen(text) + 1);
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->data || buffer->size + size >= buffer->capacity) {
		buffer->capacity = MAX(2 * buffer->capacity, buffer->size + size + 64);
		buffer->data = realloc(buffer->data, buffer->capacity);
		if (!buffer->data)
			out_of_memory();
	}
	buffer->data[buffer->size + size] = '\0';
	return buffer->data + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *end = buffer_reserve(buffer, size);

	if (size)
		memcpy(end, bytes, size);
	buffer->size += size;
}

void buffer_puts(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_repeat(struct buffer *buffer, char byte, size_t count)
{
	memset(buffer_reserve(buffer, count), byte, count);
	buffer->size += count;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
	char *text;
	int size = vasprintf(&text, format, arguments);

	if (size < 0)
		out_of_memory();
	buffer_add(buffer, text, (size_t)size);
	free(text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(buffer, format, arguments);
	va_end(arguments);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
	if (!size)
		return;
	buffer->size -= size;
	memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

const char *buffer_text(struct buffer *buffer)
{
	buffer_reserve(buffer, 0);
	return buffer->data;
}

void buffer_fini(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = roundup(size, sizeof(void *));
	if (size >= arena->left) {
		size_t room = MAX(size, arena->chunks ? 16 * FIRST_CHUNK : FIRST_CHUNK);
		struct chunk *chunk = allocate(1, sizeof(*chunk) + room);

		chunk->next = arena->chunks;
		*arena = (struct arena){ chunk, chunk->bytes, room };
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	return size ? memcpy(arena_alloc(arena, size), bytes, size) : NULL;
}

char *arena_text(struct arena *arena, const char *bytes, size_t size)
{
	return memcpy(arena_alloc(arena, size + 1), bytes, size);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	struct buffer buffer = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&buffer, format, arguments);
	va_end(arguments);

	char *text = arena_text(arena, buffer.data, buffer.size);

	buffer_fini(&buffer);
	return text;
}

void arena_fini(struct arena *arena)
{
	for (struct chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}
