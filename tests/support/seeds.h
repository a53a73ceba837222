/*
 * Seeded tests. However a test dies, it names the seed that it was trying. DAGRING_SEED=N tries
 * that one over and over, and DAGRING_SEEDS=N sets how many tries to make.
 */
#ifndef TESTS_SUPPORT_SEEDS_H
#define TESTS_SUPPORT_SEEDS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Call @try_seed, under the hang guard, for @count seeds from @first on.
 * Return: false if the environment chose the seed, so that little will have been covered.
 */
bool try_seeds(uint64_t first, uint64_t count, void (*try_seed)(uint64_t seed, void *arg),
	       void *arg);

/* A teardown, since a failed assertion leaves try_seeds() by a jump. */
int name_the_seed(void **state);

#endif
