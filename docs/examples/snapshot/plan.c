/*
 * The graph of a snapshot:
 *
 *   make a folder -> each entry in it -> finish the folder -> ... -> finish the root
 *                 -> write the checksums -> publish -> sync the parent folder
 *
 * Nothing is published unless every entry is on disk and has been read back.
 */
#include "snapshot.h"

#include <sys/param.h>

/* Returns the new action. An error in @prerequisite passes through, so calls can be chained. */
static int add_after(struct dgr_graph *graph, int prerequisite, const char *name, dgr_action_fn *fn,
		     void *arg)
{
	int action = prerequisite < 0 ? prerequisite : dgr_graph_add(graph, name, fn, arg);
	int err = action < 0 ? action : dgr_graph_require(graph, action, prerequisite);

	return err < 0 ? err : action;
}

/* Adds @entry's actions after @begin, which makes the folder that it is in. */
static int add_entry(struct dgr_graph *graph, struct entry *entry, int begin)
{
	mode_t mode = entry->stat.st_mode;
	dgr_action_fn *fn = S_ISDIR(mode) ? make_folder : S_ISREG(mode) ? copy_file : copy_special;

	entry->begin = entry->end = add_after(graph, begin, entry->path, fn, entry);
	if (S_ISDIR(mode))
		entry->end = add_after(graph, entry->begin, entry->path, finish_folder, entry);
	return entry->end < 0 ? entry->end : dgr_action_add_pool(graph, entry->end, OPEN_POOL);
}

static int add_all(struct dgr_graph *graph, struct snapshot *snapshot)
{
	struct entry *root = &snapshot->entries[0];
	int last = dgr_graph_add(graph, "start", NULL, NULL);
	int err = add_entry(graph, root, last);

	for (size_t i = 1; !err && i < snapshot->count; i++) {
		struct entry *entry = &snapshot->entries[i];
		const struct entry *folder = &snapshot->entries[entry->parent];

		err = add_entry(graph, entry, folder->begin);
		if (!err)
			err = dgr_graph_require(graph, folder->end, entry->end);
	}
	last = add_after(graph, err ? err : root->end, "checksums", write_checksums, NULL);
	last = add_after(graph, last, snapshot->destination, publish, NULL);
	last = add_after(graph, last, "sync the parent folder", sync_parent, NULL);
	return MIN(last, 0);
}

int plan(struct snapshot *snapshot, struct dgr_graph **out)
{
	int err = steps_build(snapshot);

	if (!err)
		err = dgr_graph_new(out);
	if (!err)
		err = dgr_graph_set_name(*out, "snapshot");
	if (!err)
		err = add_all(*out, snapshot);
	if (!err)
		err = dgr_graph_seal(*out);
	return err ? complain(snapshot->source, err) : 0;
}
