/* Reading the command line. An error here ends the program. */
#include "server.h"

#include <err.h>
#include <netdb.h>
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

struct dgr_address parse_address(const char *text)
{
	const struct addrinfo hints = { .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	struct dgr_address address;
	struct addrinfo *found;

	if (dgr_address_parse(colon == text ? text + 1 : text, &address) == 0)
		return address;
	if (!colon || parse_number(colon + 1) > UINT16_MAX)
		errx(2, "%s: there is no such port", text);

	int err = getaddrinfo(strndupa(text, (size_t)(colon - text)), colon + 1, &hints, &found);

	if (err)
		errx(2, "%s: %s", text, gai_strerror(err));
	address.size = found->ai_addrlen;
	memcpy(&address.storage, found->ai_addr, address.size);
	freeaddrinfo(found);
	return address;
}
