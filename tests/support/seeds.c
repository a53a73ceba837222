/* Trying seeds in turn, and naming the one that fails. */
#include "support/seeds.h"
#include "support/test.h"

#include <signal.h>

__attribute__((weak)) void __sanitizer_set_death_callback(void (*callback)(void));

/* Empty unless a seed is being tried. */
static char how_to_replay[64];

static void say_how_to_replay(void)
{
	if (write(STDERR_FILENO, how_to_replay, strlen(how_to_replay)) < 0)
		_exit(1);
}

static void say_how_to_replay_and_die(int number)
{
	say_how_to_replay();
	signal(number, SIG_DFL);
	raise(number);
}

int name_the_seed(void **state)
{
	(void)state;
	say_how_to_replay();
	how_to_replay[0] = '\0';
	return 0;
}

static uint64_t from_environment(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

bool try_seeds(uint64_t first, uint64_t count, void (*try_seed)(uint64_t seed, void *arg),
	       void *arg)
{
	uint64_t only = from_environment("DAGRING_SEED", 0);

	signal(SIGALRM, say_how_to_replay_and_die);
	signal(SIGTERM, say_how_to_replay_and_die);
	if (__sanitizer_set_death_callback)
		__sanitizer_set_death_callback(say_how_to_replay);
	count = from_environment("DAGRING_SEEDS", count);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t seed = only ?: first + i;

		snprintf(how_to_replay, sizeof(how_to_replay), "Replay with DAGRING_SEED=%llu\n",
			 (unsigned long long)seed);
		guard_against_hangs();
		try_seed(seed, arg);
	}
	how_to_replay[0] = '\0';
	return !only;
}
