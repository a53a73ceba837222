/* The soak's checks can fail: on a figure that grows, and on a request without its answer. */
#include "support/scripted.h"
#include "support/test.h"

/* The arguments of `judge` are awk expressions of the second, t. */
#define JUDGE                                                                                      \
	"judge() { awk \"BEGIN { for (t = 0; t < 100; t++) print t, $1, $2, $3 }\" |\n"            \
	"  awk -v name=it -f '" SOURCE_DIR "/tests/soak/flat.awk' >out; }\n"

static void test_growth_fails_and_a_warm_up_or_a_spike_does_not(void **state)
{
	(void)state;
	assert_script(JUDGE "judge '(t < 20 ? t * 900 : 18000)' '(t % 9 ? 30 : 300)' '4 + t % 3'\n"
			    "judge '9000 + t * 30' 30 4 || grep 'GREW.*resident' out >grew\n"
			    "judge 9000 '30 + t' 4 || grep 'GREW.*descriptors' out >>grew\n"
			    "judge 9000 30 '4 + t' || grep 'GREW.*threads' out >>grew\n"
			    "[ $(wc -l <grew) = 3 ]");
}

static void test_a_missing_repeated_or_failed_answer_fails(void **state)
{
	(void)state;
	assert_script("refuses() { if '" SOURCE_DIR "/tests/soak/sender' 3600 3>items 4<answers "
		      "2>err; then false; fi; grep \"$1\" err; }\n"
		      ": >answers; refuses 'no answer came'\n"
		      "item=$(head -n 1 items | cut -d ' ' -f 1-3)\n"
		      "echo \"$item done\" >answers; refuses 'no answer came'\n"
		      "echo \"$item done\" >>answers; refuses 'a wrong answer'\n"
		      "echo \"$item failed: why\" >answers; refuses 'a wrong answer'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_growth_fails_and_a_warm_up_or_a_spike_does_not),
		scratch_test(test_a_missing_repeated_or_failed_answer_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
