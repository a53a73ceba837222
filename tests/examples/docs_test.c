/*
 * Every complete program in the README and in docs/ must build without a warning and exit with 0.
 * That is each fenced block of C that has a main(). It runs in an empty folder, with no arguments.
 */
#include "support/scripted.h"
#include "support/test.h"

#include <glob.h>

/* Writes each program to PAGE.LINE.c, in which the compiler's messages point back to the page. */
#define EXTRACT                                                                                    \
	"awk '/^ *```/ && start {\n"                                                               \
	"       n = split(FILENAME, path, \"/\")\n"                                                \
	"       if (text ~ /int main *\\(/)\n"                                                     \
	"         printf \"#line %d \\\"%s\\\"\\n%s\", start, FILENAME, text \\\n"                 \
	"           > (path[n] \".\" start \".c\")\n"                                              \
	"       start = 0 }\n"                                                                     \
	"     start { text = text $0 \"\\n\" }\n"                                                  \
	"     /^ *```c *$/ { start = FNR + 1; text = \"\" }' "

static void test_programs_in_the_docs(void **state)
{
	glob_t programs;

	(void)state;
	need_programs(COMPILER);
	assert_script("for page in '" SOURCE_DIR "'/*.md '" SOURCE_DIR "'/docs/*.md; do\n" EXTRACT
		      "\"$page\"; done");
	assert_ok(glob("*.c", 0, NULL, &programs));
	for (size_t i = 0; i < programs.gl_pathc; i++) {
		print_message("%s\n", programs.gl_pathv[i]);
		assert_ok(setenv("PROGRAM", programs.gl_pathv[i], 1));
		assert_script("mkdir \"$PROGRAM.run\"; cd \"$PROGRAM.run\"\n" LINK_COMMAND
			      " -Wall -Werror -I'" SOURCE_DIR
			      "/include' \"../$PROGRAM\" '" BUILD_DIR
			      "/libdagring.a' -luring -o ../program\n"
			      "../program </dev/null");
	}
	globfree(&programs);
}

int main(void)
{
	const struct CMUnitTest tests[] = { scratch_test(test_programs_in_the_docs) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
