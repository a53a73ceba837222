/* Nothing here depends on the locale, which is the host's to choose. */
#include "inspect/words.h"
#include "base/util.h"
#include <inttypes.h>
#include <string.h>

struct word duration_word(uint64_t ns)
{
	static const struct {
		const char *name;
		double ns;
	} units[] = { { "ns", 1 },     { "us", 1e3 },	{ "ms", 1e6 },	 { "s", 1e9 },
		      { "min", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 } };
	size_t unit = 0;
	struct word word;

	while ((double)ns / units[unit].ns >= 999.5 && unit + 1 < ARRAY_SIZE(units))
		unit++;

	double value = (double)ns / units[unit].ns;
	int decimals = unit ? (value < 9.995) + (value < 99.95) : 0;
	unsigned int scale = decimals == 2 ? 100 : decimals ? 10 : 1;
	unsigned int digits = (unsigned int)(value * scale * 2 + 1) / 2;

	if (decimals)
		snprintf(word.text, sizeof(word.text), "%u.%0*u%s", digits / scale, decimals,
			 digits % scale, units[unit].name);
	else
		snprintf(word.text, sizeof(word.text), "%u%s", digits, units[unit].name);
	return word;
}

struct word opcode_word(int opcode)
{
	/* In the order of enum io_uring_op, which the build's kernel headers may know less of. */
	static const char names[] =
		"nop readv writev fsync read_fixed write_fixed poll_add poll_remove "
		"sync_file_range sendmsg recvmsg timeout timeout_remove accept async_cancel "
		"link_timeout connect "
		"fallocate openat close files_update statx read write fadvise madvise send recv "
		"openat2 epoll_ctl splice provide_buffers remove_buffers tee shutdown renameat "
		"unlinkat mkdirat symlinkat linkat msg_ring fsetxattr setxattr fgetxattr getxattr "
		"socket uring_cmd send_zc sendmsg_zc read_multishot waitid futex_wait futex_wake "
		"futex_waitv fixed_fd_install ftruncate bind listen recv_zc epoll_wait readv_fixed "
		"writev_fixed pipe ";
	const char *name = names;
	struct word word = { "-" };

	for (int i = 0; i < opcode && *name; i++)
		name = strchr(name, ' ') + 1;
	if (!*name)
		snprintf(word.text, sizeof(word.text), "%d", opcode);
	else if (opcode >= 0)
		snprintf(word.text, sizeof(word.text), "%.*s", (int)strcspn(name, " "), name);
	return word;
}

struct word count_word(uint64_t count)
{
	struct word word;

	snprintf(word.text, sizeof(word.text), "%" PRIu64, count);
	return word;
}

struct word seconds_word(uint64_t ns)
{
	struct word word;
	char *end = word.text + snprintf(word.text, sizeof(word.text), "%" PRIu64 ".%09u",
					 ns / 1000000000, (unsigned int)(ns % 1000000000));

	while (end[-1] == '0')
		end--;
	end[end[-1] == '.' ? -1 : 0] = '\0';
	return word;
}

void write_family(FILE *file, const char *name, const char *type, const char *help)
{
	fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void write_sample(FILE *file, const char *name, const char *const *labels, struct word value)
{
	char opening = '{';

	fputs(name, file);
	for (; *labels; labels += 2) {
		if (!labels[1])
			continue;
		fprintf(file, "%c%s=\"", opening, labels[0]);
		for (const char *at = labels[1]; *at; at++) {
			if (strchr("\\\"\n", *at))
				fputc('\\', file);
			fputc(*at == '\n' ? 'n' : *at, file);
		}
		fputc('"', file);
		opening = ',';
	}
	fprintf(file, "%s %s\n", opening == ',' ? "}" : "", value.text);
}
