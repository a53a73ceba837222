/* The snapshot example, judged by find, diff and xxhsum. Each test's source is the folder `src`. */
#include "support/scripted.h"
#include "support/test.h"

#define SNAPSHOT "'" BUILD_DIR "/examples/snapshot'"

/* Names, kinds, modes, owners, times and link targets agree between src and $1/tree. */
#define SAME_TREE                                                                                  \
	"list() { (cd \"$1\" && find . -printf '%p %y %m %U %G %T@ %l\\0' | sort -z); }\n"         \
	"same() { list src >a; list \"$1/tree\" >b; cmp a b; rm a b; }\n"

/* fails TEXT COMMAND...: the command ends with 1, and says TEXT. */
#define FAILS                                                                                      \
	"fails() { text=$1; shift; s=0; said=$(\"$@\" 2>&1) || s=$?; test $s = 1;\n"               \
	"  case $said in *\"$text\"*) ;; *) exit 1;; esac; }\n"

/* Root would be let through by every mode, so it hands the folder to another user. */
#define AS_USER                                                                                    \
	"cp " SNAPSHOT " snapshot; user=\n"                                                        \
	"if [ $(id -u) = 0 ]; then chown -hR 65534:65534 .\n"                                      \
	"  user='setpriv --reuid 65534 --regid 65534 --clear-groups'; fi\n"

static void test_every_kind_of_entry_is_kept(void **state)
{
	(void)state;
	need_programs("setpriv");
	assert_script("mkdir -p src/empty src/a/b/c src/locked; cd src\n"
		      ": >nothing; echo x >a/b/c/deep; echo y >locked/file; echo z >tool\n"
		      "ln -s a/b to-folder; ln -s /absent dangling; ln -s loop loop; ln tool hard\n"
		      "mkfifo pipe; touch -d '2001-02-03 04:05:06.789' nothing a/b; cd ..\n" AS_USER
		      "chmod 4751 src/tool; chmod 400 src/locked/file; chmod 555 src/locked src\n"
		      "$user ./snapshot src/ out/ >said\n" SAME_TREE "same out\n"
		      "diff -r --no-dereference -x pipe src out/tree\n"
		      "grep '5 files .* 6 folders and 4 others' said; grep '^verify ' said");
}

static void test_contents_match_their_checksums(void **state)
{
	(void)state;
	need_programs("xxhsum");
	assert_script("mkdir src\n"
		      "for n in 0 1 262143 262144 262145 3000000; do\n"
		      "  head -c $n /dev/urandom >src/$n; done\n" SNAPSHOT " src out\n"
		      "diff -r src out/tree; cd out; test $(wc -l <checksums) = 6\n"
		      "xxhsum --strict -c checksums");
}

static void test_holes_stay_holes(void **state)
{
	(void)state;
	assert_script(
		"mkdir src; truncate -s 20M src/sparse; echo middle >>src/sparse\n"
		"truncate -s 40M src/sparse\n" SNAPSHOT " src out\n"
		"cmp src/sparse out/tree/sparse\n"
		"test $(du -k out/tree/sparse | cut -f1) -lt $(($(du -k src | cut -f1) + 4096))");
}

static void test_odd_names(void **state)
{
	(void)state;
	assert_script("mkdir src; cd src\n"
		      "for name in -rf ' a b ' 'line\nbreak' 'back\\slash' '\xff\xfe' '$(x)' é \\\n"
		      "  $(printf %0255d 0); do echo \"$name\" >\"./$name\"; done; cd ..\n" SNAPSHOT
		      " src 'o u t'\n" SAME_TREE "same 'o u t'; diff -r src 'o u t/tree'\n"
		      "test $(wc -l <'o u t/checksums') = 8\n"
		      "grep -x '\\\\[0-9a-f]*  tree/line\\\\nbreak' 'o u t/checksums'");
}

static void test_destination_within_the_source(void **state)
{
	(void)state;
	assert_script("mkdir src; echo x >src/file\n" SNAPSHOT " src src/out\n"
		      "test \"$(ls -A src/out/tree)\" = file");
}

static void test_few_descriptors_are_enough(void **state)
{
	(void)state;
	assert_script("mkdir src; (cd src; seq 200 | split -l 1)\n"
		      "(ulimit -n 28; exec " SNAPSHOT " src out); diff -r src out/tree");
}

static void test_refusals_change_nothing(void **state)
{
	(void)state;
	assert_script(FAILS "mkdir src out; echo mine >out/file; ln -s absent link\n"
			    "fails 'out: File exists' " SNAPSHOT " src out\n"
			    "fails 'link/: File exists' " SNAPSHOT " src link/\n"
			    "fails 'absent: No such file' " SNAPSHOT " absent new\n"
			    "fails 'out/file: Not a directory' " SNAPSHOT " out/file new\n"
			    "fails 'absent/new: No such file' " SNAPSHOT " src absent/new\n"
			    "test \"$(ls -A | xargs) $(cat out/*)\" = 'link out src mine'");
}

static void test_a_failure_leaves_nothing_behind(void **state)
{
	(void)state;
	need_programs("setpriv");
	assert_script(FAILS
		      "mkdir -p src/a src/z; echo x >src/a/fine; echo x >'src/z/\033[2J'\n" AS_USER
		      "chmod 555 src/a; chmod 0 src/z/*\n"
		      "fails 'z/\\x1b[2J/open: Permission denied' $user ./snapshot src out\n"
		      "chmod 0 src/z; fails 'z: Permission denied' $user ./snapshot src out\n"
		      "test \"$(ls -A | xargs)\" = 'snapshot src'");
}

static void test_a_write_error_is_reported(void **state)
{
	(void)state;
	assert_script(FAILS "mkdir src; head -c 100000 /dev/urandom >src/big\n"
			    "(ulimit -f 64; fails 'File too large' " SNAPSHOT " src out)\n"
			    "test \"$(ls -A)\" = src");
}

static void test_a_spoiled_copy_is_caught(void **state)
{
	(void)state;
	assert_script(FAILS "mkdir src; seq 100000 >src/file\n"
			    "fails 'file/verify: the copy reads back differently' '" BUILD_DIR
			    "/tests/examples/snapshot-on-bad-disk' src out\n"
			    "test \"$(ls -A)\" = src");
}

/* A terabyte of holes keeps it busy until the test has had its turn. */
#define START_LONG_SNAPSHOT                                                                        \
	"mkdir src; truncate -s 1T src/huge\n" SNAPSHOT " src out 2>said & pid=$!\n"               \
	"until [ -e .snapshot-*/tree/huge ]; do kill -0 $pid; sleep 0.01; done\n"
#define FAILED_CLEANLY "s=0; wait $pid || s=$?; test \"$s $(ls -A | xargs)\" = '1 said src'\n"

static void test_a_signal_leaves_nothing_behind(void **state)
{
	(void)state;
	assert_script(START_LONG_SNAPSHOT "kill $pid\n" FAILED_CLEANLY "grep 'no snapshot' said");
}

static void test_a_file_that_changes_is_refused(void **state)
{
	(void)state;
	assert_script(START_LONG_SNAPSHOT ": >src/huge\n" FAILED_CLEANLY
					  "grep 'huge.*changed' said");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_every_kind_of_entry_is_kept),
		scratch_test(test_contents_match_their_checksums),
		scratch_test(test_holes_stay_holes),
		scratch_test(test_odd_names),
		scratch_test(test_destination_within_the_source),
		scratch_test(test_few_descriptors_are_enough),
		scratch_test(test_refusals_change_nothing),
		scratch_test(test_a_failure_leaves_nothing_behind),
		scratch_test(test_a_write_error_is_reported),
		scratch_test(test_a_spoiled_copy_is_caught),
		scratch_test(test_a_signal_leaves_nothing_behind),
		scratch_test(test_a_file_that_changes_is_refused),
	};

	setenv("LC_ALL", "C", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
