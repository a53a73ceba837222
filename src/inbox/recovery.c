/*
 * Recovery. While it lasts, posted items are held, and the table has only declarations: resume
 * items and terminations. These stay there when they have settled, until the replay has used them.
 */
#include "inbox/inbox.h"

void recovery_declare(struct item *item)
{
	struct shard *shard = item->shard;
	bool stands = shard->recovering && !key_current(item);

	if (item->request == REQUEST_RECOVER) {
		if (stands)
			key_begin(item);
		else
			item_give_up(item, DGR_DROPPED);
	} else if (stands) {
		item->succeeded = item->settled = true;
		hash_add(&shard->table, &item->node);
		item_push(&shard->settled, item);
	} else {
		free(item);
	}
}

static bool accounts_for(const struct item *declaration, const struct item *item)
{
	if (!item->early)
		return false;
	return declaration->request == REQUEST_TERMINATE ||
	       (item->view.kind != DGR_ITEM_DELETE &&
		item->view.version == declaration->view.version);
}

/* The declaration that may make a held item needless, or NULL. */
static struct item *declaration_of(const struct item *item)
{
	struct item *declaration = key_current(item);

	if (!declaration || item->request != REQUEST_POST ||
	    (declaration->settled && !declaration->succeeded))
		return NULL;
	return declaration;
}

/*
 * Mark as covered each held item that its key's declaration accounts for, and the key's earlier
 * ones. Return the held items, oldest first.
 */
static struct item *mark_covered(struct shard *shard)
{
	struct item *oldest = NULL;
	struct item *item;

	while ((item = item_pop(&shard->held))) {
		struct item *declaration = declaration_of(item);

		if (declaration) {
			declaration->covered |= accounts_for(declaration, item);
			item->covered = declaration->covered;
		}
		item_push(&oldest, item);
	}
	return oldest;
}

/*
 * Also mark as covered the items whose versions are below their declaration's. That ends at a
 * delete that is to be replayed, after which the key's versions may begin again.
 */
static void mark_outdated(struct item *oldest)
{
	for (struct item *item = oldest; item; item = item->next) {
		struct item *declaration = declaration_of(item);

		if (!declaration || declaration->deleted || item->covered || !item->early)
			continue;
		item->covered = item->view.version < declaration->view.version;
		declaration->deleted = !item->covered && item->view.kind == DGR_ITEM_DELETE;
	}
}

/* Make the held items the backlog, which is empty, apart from the covered ones. */
void recovery_replay(struct shard *shard)
{
	struct item *held = mark_covered(shard);
	struct item **tail = &shard->backlog;
	struct item *item;

	if (shard->inbox->opts.flags & DGR_INBOX_ORDERED)
		mark_outdated(held);
	shard->recovering = false;
	while ((item = item_pop(&held))) {
		struct item *declaration = item->covered ? key_current(item) : NULL;

		if (!declaration) {
			*tail = item;
			tail = &item->next;
		} else if (declaration->settled) {
			item_give_up(item, DGR_DROPPED);
		} else {
			key_queue(declaration, item); /* retire() drops it if that succeeds */
		}
	}
	*tail = NULL;
	while ((item = item_pop(&shard->settled))) {
		hash_remove(&shard->table, &item->node);
		free(item);
	}
}
