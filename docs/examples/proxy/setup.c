/* Reading the command line. An error here ends the program. */
#include "server.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

int must(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, dgr_strerror(result));
	return result;
}

uint64_t parse_number(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	if (digits == 0 || digits > 9 || text[digits])
		errx(2, "'%s' is not a whole number of at most 9 digits", text);
	return strtoull(text, NULL, 10);
}

struct addrinfo *parse_address(const char *text)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	const char *port = colon ? colon + 1 : text;
	const char *host = "127.0.0.1";
	struct addrinfo *address;

	if (colon && text[0] == '[' && colon[-1] == ']')
		host = strndupa(text + 1, (size_t)(colon - text) - 2);
	else if (colon && colon > text)
		host = strndupa(text, (size_t)(colon - text));
	if (parse_number(port) > UINT16_MAX)
		errx(2, "%s: there is no such port", text);

	int err = getaddrinfo(host, port, &hints, &address);

	if (err)
		errx(2, "%s: %s", text, gai_strerror(err));
	return address;
}
