/*
 * What every test program includes: cmocka, the public API and the shared helpers.
 *
 * cmocka's assertions belong on the test's own thread. A callback records what it saw, or returns
 * an error, and the test checks that afterwards.
 */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dagring.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/backends.h"
#include "support/executors.h"
#include "support/host.h"
#include "support/play.h"
#include "support/sync.h"

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif

/* Sized options in place: OPTS(run, .flags = DGR_RUN_DRY) points to a struct dgr_run_opts. */
#define OPTS(noun, ...)                                                                            \
	(&(struct dgr_##noun##_opts){ .sz = sizeof(struct dgr_##noun##_opts), __VA_ARGS__ })

#define assert_ok(call) assert_int_equal((call), 0)

#endif
