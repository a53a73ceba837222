/* Finding what a misspelt word was meant to be. */
#ifndef CLI_BASE_SPELLING_H
#define CLI_BASE_SPELLING_H

/* Set @word, consider each candidate, then read @best: NULL if none was near. */
struct guess {
	const char *word;
	const char *best;
	int edits;
};

void guess_consider(struct guess *guess, const char *candidate);

#endif
