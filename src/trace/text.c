/* Turns names, durations and opcodes into text. The target's names are bytes, and never trusted. */
#include "text.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "memory.h"

const char *const part_names[PARTS] = {
	[PART_TOTAL] = "total",		[PART_QUEUE] = "queue",	    [PART_POOL] = "pool",
	[PART_BACKOFF] = "backoff",	[PART_JOURNAL] = "journal", [PART_CPU] = "cpu",
	[PART_PREEMPTED] = "preempted", [PART_BLOCKED] = "blocked", [PART_IO] = "io",
	[PART_LATE] = "late",		[PART_WAIT] = "wait",	    [PART_OTHER] = "other",
};

typedef bool escape_fn(const unsigned char *at, const unsigned char *start);

static bool is_not_ascii(const unsigned char *at, const unsigned char *start)
{
	(void)start;
	return *at >= 0x80;
}

/* The second set of controls, U+0080 to U+009F, takes two bytes in UTF-8. */
static bool is_control(const unsigned char *at, const unsigned char *start)
{
	return *at < ' ' || *at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0) ||
	       (at > start && at[-1] == 0xc2 && at[0] < 0xa0);
}

static char *escape(const char *text, escape_fn *needs_escape)
{
	const unsigned char *start = (const unsigned char *)text;
	char *escaped = array_new(strlen(text), sizeof("\\xff")), *end = escaped;

	for (const unsigned char *at = start; *at; at++)
		end += sprintf(end, needs_escape(at, start) ? "\\x%02x" : "%c", *at);
	return escaped;
}

static char *name_text(char raw[static NAME_SIZE], uint64_t row)
{
	size_t end = NAME_SIZE - sizeof("...12345678");
	json_t *valid;

	if (strnlen(raw, NAME_SIZE) >= NAME_SIZE - 1) {
		while (end && (raw[end] & 0xc0) == 0x80) /* not within a character */
			end--;
		sprintf(raw + end, "...%08" PRIx32, (uint32_t)PROBE_PATH_OF(row));
	}
	valid = json_string(raw);
	if (!valid)
		return escape(raw, is_not_ascii);
	json_decref(valid);
	return allocated(strdup(raw));
}

bool names_init(struct names *names, const struct trace_bpf *bpf, uint64_t row)
{
	struct row_names raw;
	char *path;

	if (bpf_map__lookup_elem(bpf->maps.rows, &row, sizeof(row), &raw, sizeof(raw), 0))
		return false;
	names->is_run = raw.action == PROBE_WHOLE_RUN;
	names->graph = name_text(raw.graph, row);
	names->name = name_text(raw.name, row);
	path = array_new(strlen(names->graph) + strlen(names->name), sizeof("(unnamed)"));
	if (names->is_run)
		sprintf(path, "%s", *names->graph ? names->graph : "(unnamed)");
	else if (*names->graph || strchr(names->name, '/'))
		sprintf(path, "%s/%s", names->graph, names->name);
	else
		sprintf(path, "%s", names->name);
	names->label = escape(path, is_control);
	free(path);
	return true;
}

void names_fini(struct names *names)
{
	free(names->graph);
	free(names->name);
	free(names->label);
}

struct word duration_word(uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)ns;
	struct word word;
	int unit = 0, decimals;

	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	decimals = unit ? (value < 9.995) + (value < 99.95) : 0;
	snprintf(word.text, sizeof(word.text), "%.*f%s", decimals, value, units[unit]);
	return word;
}

struct word opcode_word(int opcode)
{
	/* In the order of enum io_uring_op, which the build's kernel headers may know less of. */
	static const char names[] =
		"nop readv writev fsync read_fixed write_fixed poll_add poll_remove "
		"sync_file_range "
		"sendmsg recvmsg timeout timeout_remove accept async_cancel link_timeout connect "
		"fallocate openat close files_update statx read write fadvise madvise send recv "
		"openat2 epoll_ctl splice provide_buffers remove_buffers tee shutdown renameat "
		"unlinkat mkdirat symlinkat linkat msg_ring fsetxattr setxattr fgetxattr getxattr "
		"socket uring_cmd send_zc sendmsg_zc read_multishot waitid futex_wait futex_wake "
		"futex_waitv fixed_fd_install ftruncate bind listen ";
	const char *name = names;
	struct word word = { "-" };

	for (int i = 0; i < opcode && *name; i++)
		name = strchr(name, ' ') + 1;
	if (!*name)
		snprintf(word.text, sizeof(word.text), "%d", opcode);
	else if (opcode != NO_OPCODE)
		snprintf(word.text, sizeof(word.text), "%.*s", (int)strcspn(name, " "), name);
	return word;
}

struct word result_word(int64_t result)
{
	const char *name = result < 0 && result > INT32_MIN ? strerrorname_np((int)-result) : NULL;
	struct word word;

	if (name)
		snprintf(word.text, sizeof(word.text), "%s", name);
	else
		snprintf(word.text, sizeof(word.text), "%" PRId64, result);
	return word;
}

/* By its first byte in UTF-8. No character below U+1000 is wide, and most from there on are. */
static size_t columns_of_byte(char byte)
{
	return (byte & 0xc0) == 0x80 ? 0 : (unsigned char)byte > 0xe0 ? 2 : 1;
}

size_t columns_of(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += columns_of_byte(*text);
	return columns;
}

size_t words_that_fit(const char *line, size_t columns)
{
	size_t length = 0, used = 0;

	for (size_t i = 0; used <= columns; used += columns_of_byte(line[i++])) {
		if (!line[i])
			return i;
		if (line[i] == ' ')
			length = i;
	}
	return length;
}
