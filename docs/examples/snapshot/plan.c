/*
 * The graph of a snapshot:
 *
 *   make a folder -> copy each entry in it -> flush to disk -> check each file -> finish its folder
 *     -> ... -> finish the root -> write the checksums, and flush -> publish -> sync the parent
 *
 * Nothing is published unless every entry is on disk and has been read back. Two flushes of the
 * whole file system cost far less than one fsync for each file. Modes are set after the check,
 * which they might forbid.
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

static int add_pooled(struct dgr_graph *graph, int prerequisite, dgr_action_fn *fn,
		      struct entry *entry)
{
	int action = add_after(graph, prerequisite, entry->path, fn, entry);
	int err = action < 0 ? action : dgr_action_add_pool(graph, action, OPEN_POOL);

	return err < 0 ? err : action;
}

/* Adds @entry's two actions: one between @begin, which makes its folder, and @flush; one after. */
static int add_entry(struct dgr_graph *graph, struct entry *entry, int begin, int flush)
{
	mode_t mode = entry->stat.st_mode;
	dgr_action_fn *fn = S_ISDIR(mode) ? make_folder : S_ISREG(mode) ? copy_file : copy_special;

	entry->begin = add_pooled(graph, begin, fn, entry);
	entry->end = add_pooled(graph, flush, S_ISREG(mode) ? check_file : set_attributes, entry);
	if (entry->begin < 0 || entry->end < 0)
		return MIN(entry->begin, entry->end);
	return dgr_graph_require(graph, flush, entry->begin);
}

static int add_all(struct dgr_graph *graph, struct snapshot *snapshot)
{
	struct entry *root = &snapshot->entries[0];
	int last = dgr_graph_add(graph, "start", NULL, NULL);
	int flush = add_after(graph, last, "flush", flush_all, NULL);
	int err = add_entry(graph, root, last, flush);

	for (size_t i = 1; !err && i < snapshot->count; i++) {
		struct entry *entry = &snapshot->entries[i];
		const struct entry *folder = &snapshot->entries[entry->parent];

		err = add_entry(graph, entry, folder->begin, flush);
		if (!err)
			err = dgr_graph_require(graph, folder->end, entry->end);
	}
	last = add_after(graph, err ? err : root->end, "checksums", write_checksums, NULL);
	last = add_after(graph, last, "flush again", flush_all, NULL);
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
