/* Addresses as text, and listening on one. */
#include "base/util.h"
#include <arpa/inet.h>
#include <dagring/net.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

union address {
	struct sockaddr_storage storage;
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

/* Digits alone, up to @most; or else -1. */
static int64_t parse_number(const char *text, int64_t most)
{
	size_t digits = strspn(text, "0123456789");
	int64_t number = digits && digits <= 10 && !text[digits] ? strtoll(text, NULL, 10) : -1;

	return number <= most ? number : -1;
}

/* These return the address's size. An abstract name begins with a NUL, and a path ends with one. */
static int parse_local(const char *text, struct sockaddr_un *out)
{
	size_t length = strlen(text), size = length + (text[0] != '@');

	if (size > sizeof(out->sun_path))
		return -ENAMETOOLONG;
	out->sun_family = AF_UNIX;
	memcpy(out->sun_path, text, size);
	if (text[0] == '@')
		out->sun_path[0] = '\0';
	return (int)(PATH_OFFSET + size);
}

static int parse_v6(char *host, struct sockaddr_in6 *out)
{
	char *zone = strchr(host, '%');

	if (zone) {
		int64_t number = parse_number(zone + 1, UINT32_MAX);

		*zone = '\0';
		out->sin6_scope_id = number >= 0 ? (uint32_t)number : if_nametoindex(zone + 1);
		if (!out->sin6_scope_id)
			return -EINVAL;
	}
	out->sin6_family = AF_INET6;
	return inet_pton(AF_INET6, host, &out->sin6_addr) == 1 ? (int)sizeof(*out) : -EINVAL;
}

static int parse_inet(const char *text, union address *out)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? (size_t)(colon - text) : 0;
	int64_t port = parse_number(colon ? colon + 1 : text, UINT16_MAX);
	char host[DGR_ADDRESS_SIZE] = "127.0.0.1";

	if (port < 0 || length >= sizeof(host))
		return -EINVAL;
	if (colon)
		snprintf(host, sizeof(host), "%.*s", (int)length, text);
	if (host[0] == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		out->v6.sin6_port = htons((uint16_t)port);
		return parse_v6(host + 1, &out->v6);
	}
	out->v4.sin_family = AF_INET;
	out->v4.sin_port = htons((uint16_t)port);
	return inet_pton(AF_INET, host, &out->v4.sin_addr) == 1 ? (int)sizeof(out->v4) : -EINVAL;
}

int dgr_address_parse(const char *text, struct dgr_address *out)
{
	union address address = { 0 };

	if (!text || !out)
		return -EINVAL;

	int size = text[0] == '@' || strchr(text, '/') ? parse_local(text, &address.local)
						       : parse_inet(text, &address);

	if (size < 0)
		return size;
	*out = (struct dgr_address){ address.storage, (socklen_t)size };
	return 0;
}

static int format_local(const struct sockaddr_un *local, size_t used, char *buffer, size_t size)
{
	int length = (int)MIN(subtract_saturating(used, PATH_OFFSET), sizeof(local->sun_path));

	if (length && !local->sun_path[0])
		return snprintf(buffer, size, "@%.*s", length - 1, local->sun_path + 1);
	return snprintf(buffer, size, "%.*s", length, local->sun_path);
}

int dgr_address_format(const struct dgr_address *address, char *buffer, size_t size)
{
	char host[INET6_ADDRSTRLEN], zone[12] = "";

	if (!address || (!buffer && size))
		return -EINVAL;

	const union address as = { address->storage };

	switch (as.any.sa_family) {
	case AF_INET:
		inet_ntop(AF_INET, &as.v4.sin_addr, host, sizeof(host));
		return snprintf(buffer, size, "%s:%u", host, ntohs(as.v4.sin_port));
	case AF_INET6:
		inet_ntop(AF_INET6, &as.v6.sin6_addr, host, sizeof(host));
		if (as.v6.sin6_scope_id)
			snprintf(zone, sizeof(zone), "%%%u", as.v6.sin6_scope_id);
		return snprintf(buffer, size, "[%s%s]:%u", host, zone, ntohs(as.v6.sin6_port));
	case AF_UNIX:
		return format_local(&as.local, address->size, buffer, size);
	default:
		return -EAFNOSUPPORT;
	}
}

int dgr_address_listen(struct dgr_address *address)
{
	if (!address || address->size > sizeof(address->storage))
		return -EINVAL;

	struct dgr_address bound = { .size = sizeof(bound.storage) };
	int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	/* The kernel cuts the backlog down to net.core.somaxconn. */
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)&address->storage, address->size) ||
	    listen(fd, UINT16_MAX) ||
	    getsockname(fd, (struct sockaddr *)&bound.storage, &bound.size)) {
		int err = -errno;

		close(fd);
		return err;
	}
	*address = bound;
	return fd;
}
