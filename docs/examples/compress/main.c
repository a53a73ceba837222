/* Usage: compress <FILE >FILE.zst. `zstd -d` reads the output. */
#include "compress.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define BYTES_PER_BLOCK (512 << 10)
#define LEVEL 3

int main(int argc, char **argv)
{
	struct dgr_error error;
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .error = &error };
	struct dgr_executor *executor;

	if (argc > 1 || isatty(STDOUT_FILENO)) {
		fprintf(stderr, "usage: %s <FILE >FILE.zst\n", argv[0]);
		return 2;
	}
	/* A closed one would be taken by a descriptor of the executor's. */
	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0) {
			perror("compress");
			return 1;
		}
	if (dgr_executor_new(&opts, &executor)) {
		fprintf(stderr, "compress: %s\n", error.text);
		return 1;
	}

	int err = compress_stream(executor, STDIN_FILENO, STDOUT_FILENO, BYTES_PER_BLOCK, LEVEL);

	dgr_executor_free(executor);
	if (err)
		fprintf(stderr, "compress: %s\n", dgr_strerror(err));
	return err != 0;
}
