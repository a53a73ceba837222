/* What all of the command uses. As in GLib, running out of memory ends the program. */
#ifndef CLI_BASE_COMMON_H
#define CLI_BASE_COMMON_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PRINTF_LIKE(format_index) G_GNUC_PRINTF(format_index, (format_index) + 1)
#define MIB ((size_t)1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Declares an empty GString that is freed at the end of its block. */
#define LOCAL_STRING(name) g_autoptr(GString)(name) = g_string_new(NULL)

static inline _Noreturn void out_of_memory(void)
{
	g_error("out of memory");
}

/* Hands @memory to @owner, an array that frees its items. */
static inline void *own(GPtrArray *owner, void *memory)
{
	g_ptr_array_add(owner, memory);
	return memory;
}

static inline void string_clear(GString **text)
{
	if (*text)
		g_string_free(*text, true);
	*text = NULL;
}

static inline void add_bytes(GString *out, const char *bytes, size_t size)
{
	g_string_append_len(out, bytes, (gssize)size);
}

static inline void add_repeated(GString *out, char byte, size_t count)
{
	while (count--)
		g_string_append_c(out, byte);
}

static inline void drop_front(GString *text, size_t size)
{
	g_string_erase(text, 0, (gssize)size);
}

#endif
