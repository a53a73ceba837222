/* For tests that drive programs from shell scripts, each in a scratch folder of its own. */
#ifndef TESTS_SUPPORT_SCRIPTED_H
#define TESTS_SUPPORT_SCRIPTED_H

#include <stdbool.h>

/* A test that runs in a new, empty working directory. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Whether @script succeeds under `sh -e`. */
bool script_succeeds(const char *script);

/* Fail the test unless @script succeeds, and show how far it came. */
void assert_script(const char *script);

/* Skip the test unless each of the space-separated @programs is in PATH. */
void need_programs(const char *programs);

#endif
