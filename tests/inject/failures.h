/* Making the library's allocations and system calls fail, and counting what it holds. */
#ifndef TESTS_INJECT_FAILURES_H
#define TESTS_INJECT_FAILURES_H

#include <stdbool.h>
#include <stdint.h>

enum call_kind { ALLOCATION, SYSTEM_CALL };

struct failure {
	enum call_kind kind;
	int nth;     /* of the calls of that kind, on any thread, from 1 */
	bool onward; /* all the later ones fail too */
};

/* Forget earlier failures, and plan this one. Calls count only from start_failing(). */
void plan_failure(struct failure failure);
void start_failing(void);
void stop_failing(void);

/* The name of the call that failed first, or NULL if none has. */
const char *first_failure(void);

/* Whether some call has been made to fail with @error, a negative errno. */
bool was_injected(int64_t error);

/* Whether a call of this name has been made to fail since the program began. */
bool has_ever_failed(const char *name);

/* How many blocks, mappings and threads the library has yet to free, unmap or join. */
int resources_held(void);

#endif
