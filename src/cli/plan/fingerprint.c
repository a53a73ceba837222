/* A chain of 128-bit hashes. Each text is hashed alone, so none can run into its neighbor. */
#include "cli/plan/fingerprint.h"

#include <string.h>
#include <xxhash.h>

static void chain(struct fingerprint *print, XXH128_hash_t hash)
{
	XXH128_canonical_t both[2];

	memcpy(&both[0], print, sizeof(*print));
	XXH128_canonicalFromHash(&both[1], hash);
	XXH128_canonicalFromHash(&both[0], XXH3_128bits(both, sizeof(both)));
	memcpy(print, &both[0], sizeof(*print));
}

static XXH128_hash_t hash_labeled(const char *label, const char *text)
{
	return XXH3_128bits_withSeed(text, strlen(text), XXH3_64bits(label, strlen(label)));
}

void fingerprint_add_variables(struct fingerprint *print, const struct node *env, const char *item)
{
	XXH128_hash_t sum = { 0, 0 };

	for (size_t i = 0; env && i < env->count; i++) {
		XXH128_hash_t one = hash_labeled(node_key(env, i)->text, node_value(env, i)->text);

		sum.low64 += one.low64;
		sum.high64 += one.high64;
	}
	chain(print, item ? hash_labeled("item", item) : sum);
}

void fingerprint_add_work(struct fingerprint *print, const struct action *action,
			  const char *directory)
{
	chain(print, hash_labeled("dir", directory));
	for (size_t i = 0; i < list_size(action->run); i++)
		chain(print, hash_labeled(action->run->type == NODE_LIST ? "word" : "script",
					  list_item(action->run, i)->text));
	if (action->sleep)
		chain(print, hash_labeled("sleep", action->sleep->text));
}
