/* Linked into a build of the snapshot example, this spoils each copy just before it is synced. */
#include <unistd.h>

int __wrap_ftruncate(int fd, off_t size)
{
	return pwrite(fd, "?", 1, size / 2) == 1 ? 0 : -1;
}
