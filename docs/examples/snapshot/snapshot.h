/*
 * What the parts of the snapshot example share. Read plan.c for the graph, steps.c for the ring
 * operations, and main.c for running it.
 */
#ifndef SNAPSHOT_H
#define SNAPSHOT_H

#include <dagring.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* The pool that keeps the run within the descriptor limit. Each of its slots may open two. */
#define OPEN_POOL "open"
/* The error of a file that was written to while the snapshot was being taken. */
#define SOURCE_CHANGED (-ESTALE)
/* The error of a copy that reads back differently. */
#define COPY_DIFFERS (-EBADMSG)

/* A file, folder, link or special file. */
struct entry {
	char *path; /* from the source's root, which is "." */
	size_t parent;
	struct stat stat;
	XXH128_hash_t checksum;
	int begin, end; /* its first and last action */
};

struct snapshot {
	const char *source;
	struct entry *entries; /* a folder comes before all that is in it */
	size_t count, capacity;

	/* All is written into `staging`, which is renamed to `destination` once it is complete. */
	char *destination, *staging;
	int source_fd, parent_fd, staging_fd, tree_fd;
	bool published;

	struct dgr_graph *copy_steps, *check_steps;
};

/* scan.c. Lists the source in @entries, or says why not. */
int scan(struct snapshot *snapshot);

/* plan.c. The snapshot is the data of this graph's run. */
int plan(struct snapshot *snapshot, struct dgr_graph **out);

/* steps.c. The callbacks take an entry as their argument. */
int steps_build(struct snapshot *snapshot);
dgr_action_fn make_folder, copy_file, copy_special, check_file, set_attributes;

/* staging.c. All but the first two are callbacks. */
int staging_open(struct snapshot *snapshot, const char *destination);
void staging_close(struct snapshot *snapshot);
dgr_action_fn flush_all, write_checksums, publish, sync_parent;

/* summary.c. complain() prints an error about @path, and returns it. */
int complain(const char *path, int64_t error);
int summarize(const struct snapshot *snapshot, const struct dgr_run *run);

#endif
