/* The reconciler example, over real files. Its lines come in the order in which actions ended. */
#include "support/scripted.h"
#include "support/test.h"

#define TOOLS                                                                                      \
	"PATH=" BUILD_DIR "/examples:$PATH; mkdir -p world\n"                                      \
	"want() { text=$1; shift; printf \"$text\" >want; reconciler \"$@\" want world >out; }\n"  \
	"refused() { s=0; want \"$@\" 2>err || s=$?; [ $s = 2 ]; }\n"                              \
	"said() { [ \"$(paste -sd, out)\" = \"$1\" ]; }\n"                                         \
	"holds() { [ \"$(ls world | xargs)\" = \"$1\" ]; }\n"
#define STACK "want 'web nginx 1 db\\nnet vpc 1\\ndb postgres 1 net\\n'\n"

static void test_creates_in_order_and_then_rests(void **state)
{
	(void)state;
	assert_script(TOOLS STACK "said 'create net,create db,create web'\n"
				  "holds 'db.res net.res web.res'; [ \"$(cat world/db.res)\" = "
				  "'postgres 1 net' ]\n" STACK "said ''");
}

static void test_deletes_referrers_first_and_nothing_else(void **state)
{
	(void)state;
	assert_script(TOOLS STACK
		      "touch world/notes 'world/my notes.res'; want ''\n"
		      "said 'delete web,delete db,delete net'; holds 'my notes.res notes'");
}

static void test_moves_a_reference_before_deleting_its_target(void **state)
{
	(void)state;
	assert_script(
		TOOLS STACK
		"want 'web nginx 1 db2; net vpc 1; db2 postgres 1 net'\n"
		"said 'create db2,update web,delete db'; grep -x 'nginx 1 db2' world/web.res");
}

static void test_a_new_kind_recreates_all_that_refers_to_it(void **state)
{
	(void)state;
	assert_script(TOOLS STACK
		      "want 'web nginx 1 db; net mesh 1; db postgres 1 net'\n"
		      "said 'delete web,delete db,delete net,create net,create db,create web'\n"
		      "want 'web nginx 1; net mesh 1; db mysql 1 net'\n"
		      "said 'update web,delete db,create db'");
}

static void test_a_dry_run_says_the_same_and_changes_nothing(void **state)
{
	(void)state;
	assert_script(TOOLS STACK
		      "cp -r world before; next='web nginx 2 db; net vpc 1; db mysql 1 net'\n"
		      "want \"$next\" --dry-run; said 'delete web,delete db,create db,create web'\n"
		      "diff -r before world; mv out dry; want \"$next\"; cmp out dry");
}

static void test_a_failure_blocks_only_what_needs_it(void **state)
{
	(void)state;
	assert_script(TOOLS "mkdir world/db.res.partial; s=0\n"
			    "want 'web nginx 1 db; db postgres 1; log file 1' || s=$?; [ $s = 1 ]\n"
			    "grep -x 'create db: failed: Is a directory' out; grep -x 'create web: "
			    "blocked' out\n"
			    "rmdir world/db.res.partial; holds log.res");
}

static void test_bad_descriptions_change_nothing(void **state)
{
	(void)state;
	assert_script(TOOLS STACK
		      "cp -r world before\n"
		      "refused 'a x 1 b; b x 1 a'; grep 'create a' err\n"
		      "refused 'a x 1 nobody'; grep 'a refers to nobody' err\n"
		      "refused 'web nginx 1 db; net vpc 1'; grep 'web refers to db' err\n"
		      "refused 'a x 1; a x 2'; grep 'a is described twice' err\n"
		      "refused 'a x'; grep 'a needs a kind and a value' err\n"
		      "refused '../a x 1'; grep 'is not a name' err\n"
		      "refused 'a\\0 \\0x\\0'; grep 'not UTF-8' err\n"
		      "diff -r before world; : >world/db.res; refused ''; grep db.res err");
}

static void test_reads_a_file_as_editors_save_it(void **state)
{
	(void)state;
	assert_script(TOOLS STACK
		      "want '\\357\\273\\277# a; b\\r\\nweb\\tnginx 1 db # c\\r\\n\\r\\n"
		      "net vpc 1\\r\\n db  postgres 1 net'; said ''");
}

static void test_a_wide_plan_needs_few_descriptors(void **state)
{
	(void)state;
	assert_script(
		TOOLS
		"ulimit -n $((120 + 4 * $(nproc)))\n"
		"want \"net vpc 1; $(seq -f 'vm%g small 1 net' 400)\"\n"
		"[ $(ls world | wc -l) = 401 ]; want ''; [ \"$(tail -n1 out)\" = 'delete net' ]");
}

static void test_draws_the_run(void **state)
{
	(void)state;
	need_programs("dot");
	assert_script(
		TOOLS STACK
		"want 'web nginx \"2 db; net vpc 1; db mysql 1 net' --dry-run --dot plan.dot\n"
		"dot -Tsvg plan.dot >plan.svg\n"
		"for text in gone/db dropref/web/db 'keep net' 'mysql 1 net (to recreate it)'; do\n"
		"grep -F \"$text\" plan.svg; done");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_creates_in_order_and_then_rests),
		scratch_test(test_deletes_referrers_first_and_nothing_else),
		scratch_test(test_moves_a_reference_before_deleting_its_target),
		scratch_test(test_a_new_kind_recreates_all_that_refers_to_it),
		scratch_test(test_a_dry_run_says_the_same_and_changes_nothing),
		scratch_test(test_a_failure_blocks_only_what_needs_it),
		scratch_test(test_bad_descriptions_change_nothing),
		scratch_test(test_reads_a_file_as_editors_save_it),
		scratch_test(test_a_wide_plan_needs_few_descriptors),
		scratch_test(test_draws_the_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
