/* Near means at most two edits, case aside, so that a comparison is linear in the words' length. */
#include "cli/base/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool same(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Whether @edits insertions, deletions, replacements or swaps can turn @a into @b. */
static bool within(const char *a, const char *b, int edits)
{
	for (; *a && same(*a, *b); a++)
		b++;
	if (!*a || !*b)
		return strnlen(*a ? a : b, (size_t)edits + 1) <= (size_t)edits;
	if (edits-- == 0)
		return false;
	return within(a + 1, b + 1, edits) || within(a + 1, b, edits) || within(a, b + 1, edits) ||
	       (same(a[0], b[1]) && same(a[1], b[0]) && within(a + 2, b + 2, edits));
}

void guess_consider(struct guess *guess, const char *candidate)
{
	size_t length = strnlen(guess->word, 5);
	int most = guess->best ? guess->edits : (length > 1) + (length > 4);

	if (!within(guess->word, candidate, most))
		return;

	int edits = most;

	while (edits > 0 && within(guess->word, candidate, edits - 1))
		edits--;
	/* Ties go by the alphabet, so that the order of the candidates does not matter. */
	if (!guess->best || edits < guess->edits || strcmp(candidate, guess->best) < 0) {
		guess->best = candidate;
		guess->edits = edits;
	}
}
