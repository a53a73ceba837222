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

/* The recipes that have no main() are one program, with a main() that checks them. */
static void test_recipes(void **state)
{
	(void)state;
	need_programs(COMPILER);
	assert_script("awk '/^## Draining/ { exit } /^```/ { inside = !inside; next } inside' "
		      "'" SOURCE_DIR "/docs/recipes.md' |\n"
		      "  cat - '" SOURCE_DIR
		      "/tests/examples/recipes_main.inc' >recipes.c\n" LINK_COMMAND
		      " -Wall -Werror -I'" SOURCE_DIR "/include' recipes.c '" BUILD_DIR
		      "/libdagring.a' -luring -o recipes\n"
		      "./recipes");
}

static void test_cpp_in_the_guide(void **state)
{
	(void)state;
	need_programs(COMPILER " g++");
	assert_script("awk '/^```/ { inside = /cpp/; next } inside' '" SOURCE_DIR
		      "/docs/guide.md' >guide.cpp\n" LINK_COMMAND
		      " -std=c++20 -Wall -Werror -I'" SOURCE_DIR "/include' guide.cpp '" BUILD_DIR
		      "/libdagring.a' -luring -lstdc++ -o guide\n"
		      "./guide >said; printf '%s\\n' 'sum: 6' 'caught: no luck' | cmp - said");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_programs_in_the_docs),
		scratch_test(test_recipes),
		scratch_test(test_cpp_in_the_guide),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
