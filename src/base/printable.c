/* The one judge of which bytes of a user's text may reach a terminal, JSON or XML as they are. */
#include "base/printable.h"
#include <stdint.h>
#include <stdio.h>
#include <string.h>

int printable_length(const char *text)
{
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	uint32_t code = (unsigned char)*text;

	if (code < 0xc0 || code >= 0xf8)
		return code >= ' ' && code <= '~';

	int length = 2 + (code >= 0xe0) + (code >= 0xf0);

	code &= 0x7fU >> length;
	for (int i = 1; i < length; i++) {
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}

	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool barred_from_xml = code == 0xfffe || code == 0xffff || code > 0x10ffff;

	return code < least[length] || surrogate || barred_from_xml ? 0 : length;
}

void printable_init(struct printable *printable, const char *name)
{
	const char *at = name;
	char *end = printable->text;

	for (int length; *at; at += length ?: 1) {
		length = printable_length(at);
		if (at - name + (length ?: 1) > LONGEST_NAME)
			break;
		if (length)
			end = mempcpy(end, at, (size_t)length);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*at);
	}
	stpcpy(end, *at ? "..." : "");
}
