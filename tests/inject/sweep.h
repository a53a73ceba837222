/*
 * A sweep plays a scene again and again, with its first call failing, then its second, and so on
 * until none is left: for allocations and for system calls, once and from there onward. After each
 * time the executor must still work, and nothing may be left behind.
 */
#ifndef TESTS_INJECT_SWEEP_H
#define TESTS_INJECT_SWEEP_H

#include "inject/failures.h"
#include "support/test.h"

/* It gets a new executor, and calls start_failing() once it has set its stage. */
typedef void scene_fn(struct dgr_executor *executor);

struct sweep {
	scene_fn *scene;
	int workers; /* 0: embedded */
};

void run_sweep(void **state);
int name_the_failure(void **state);

#define SWEEP(scene, label, workers)                                                               \
	((struct CMUnitTest){ "" #scene label, run_sweep, NULL, name_the_failure,                  \
			      &(struct sweep){ scene, workers } })
#define SWEEP_ONCE(scene) SWEEP(scene, "", 0)
#define SWEEP_EACH_MODE(scene) SWEEP(scene, " (embedded)", 0), SWEEP(scene, " (2 workers)", 2)

#define assert_injected(error) assert_true(was_injected(error))

/* Fail unless each of these calls, up to a NULL, has been made to fail by now. */
void assert_have_failed(const char *const *names);

/*
 * Make @call succeed, and return its result. It may be refused, with the error that was injected,
 * only for as long as the failure lasts, which is ended after the second refusal.
 */
#define INSIST(call)                                                                               \
	({                                                                                         \
		int answer;                                                                        \
		for (int refusals = 0; (answer = (call)) < 0;)                                     \
			bear_refusal(#call, answer, ++refusals);                                   \
		answer;                                                                            \
	})

void bear_refusal(const char *call, int error, int refusals);

#endif
