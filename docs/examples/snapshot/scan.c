/* Lists the source tree, breadth first and in order of name, without following links. */
#include "snapshot.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static int add_entry(struct snapshot *snapshot, size_t parent, const char *name)
{
	if (snapshot->count == snapshot->capacity) {
		size_t capacity = snapshot->capacity * 2 + 64;
		struct entry *grown = reallocarray(snapshot->entries, capacity, sizeof(*grown));

		if (!grown)
			return complain(name, -ENOMEM);
		snapshot->entries = grown;
		snapshot->capacity = capacity;
	}

	struct entry *entry = &snapshot->entries[snapshot->count];
	const char *folder = parent ? snapshot->entries[parent].path : "";

	*entry = (struct entry){ .parent = parent };
	if (asprintf(&entry->path, "%s%s%s", folder, parent ? "/" : "", name) < 0)
		return complain(name, -ENOMEM);
	snapshot->count++;
	if (fstatat(snapshot->source_fd, entry->path, &entry->stat, AT_SYMLINK_NOFOLLOW) < 0)
		return complain(entry->path, -errno);
	return 0;
}

static int is_child(const struct dirent *dirent)
{
	return strcmp(dirent->d_name, ".") != 0 && strcmp(dirent->d_name, "..") != 0;
}

static int add_children(struct snapshot *snapshot, size_t folder)
{
	const char *path = snapshot->entries[folder].path;
	struct dirent **children;
	int count = scandirat(snapshot->source_fd, path, &children, is_child, alphasort);
	int err = 0;

	if (count < 0)
		return complain(path, -errno);
	for (int i = 0; i < count; i++) {
		if (!err)
			err = add_entry(snapshot, folder, children[i]->d_name);
		free(children[i]);
	}
	free(children);
	return err;
}

int scan(struct snapshot *snapshot)
{
	snapshot->source_fd = open(snapshot->source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (snapshot->source_fd < 0)
		return complain(snapshot->source, -errno);

	int err = add_entry(snapshot, 0, ".");

	for (size_t i = 0; !err && i < snapshot->count; i++)
		if (S_ISDIR(snapshot->entries[i].stat.st_mode))
			err = add_children(snapshot, i);
	return err;
}
