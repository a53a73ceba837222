/* The node agent example, over real files, and across SIGKILL and restart. */
#include "support/scripted.h"
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define AGENT BUILD_DIR "/examples/agent"
#define TOOLS                                                                                      \
	"PATH=" BUILD_DIR "/examples:$PATH; mkdir -p root\n"                                       \
	"send() { printf \"$1\" >in; agent root <in >out; }\n"                                     \
	"said() { [ \"$(paste -sd, out)\" = \"$1\" ]; }\n"                                         \
	"announced() { [ \"$(paste -sd, root/changes)\" = \"$1\" ]; }\n"
#define SHOP "send 'add shop 1 web nginx 1 db; db postgres 1\\n'\n"

static void test_an_application_from_add_to_delete(void **state)
{
	(void)state;
	assert_script(TOOLS SHOP
		      "said 'add shop 1 done'; grep -x 'nginx 1 db' root/shop.app/web.res\n"
		      "send 'update shop 2 web nginx 2\\r\\n'; said 'resume shop 1 done,update "
		      "shop 2 done'\n"
		      "[ ! -e root/shop.app/db.res ]; grep -x 'nginx 2' root/shop.app/web.res\n"
		      "send 'update shop 3 web nginx 2\\ndelete shop 4\\ndelete other 1\\n'\n"
		      "[ $(grep -c 'done$' out) = 4 ]; [ \"$(ls root)\" = changes ]\n"
		      "announced 'shop 1,shop 2,shop 0'");
}

static void test_repeated_items_are_dropped_and_drift_is_repaired(void **state)
{
	(void)state;
	assert_script(TOOLS "items='add a 1 x k 1\\nupdate a 2 x k 2\\n'; send \"$items\"\n"
			    "rm root/a.app/x.res; touch root/a.app/y.res.partial; send \"$items\"\n"
			    "said 'resume a 2 done,add a 1 duplicate,update a 2 duplicate'\n"
			    "[ \"$(ls root/a.app | xargs)\" = 'journal manifest x.res' ]");
}

static void test_a_held_item_does_not_undo_a_newer_version(void **state)
{
	(void)state;
	assert_script(TOOLS "send 'add a 2 x k 2\\n'; send 'add a 1 x k 1\\n'\n"
			    "said 'resume a 2 done,add a 1 duplicate'");
}

static void test_an_interrupted_deletion_is_finished(void **state)
{
	(void)state;
	assert_script(TOOLS SHOP
		      "rm root/shop.app/manifest root/shop.app/web.res\n"
		      "send ''; said 'resume shop 0 done'; [ \"$(ls root)\" = changes ]");
}

/* The files are right when the announcement fails, so only the journal knows that it is owed. */
static void test_the_journal_keeps_an_announcement(void **state)
{
	(void)state;
	assert_script(
		TOOLS
		"ln -s /dev/full root/changes\n" SHOP
		"said 'add shop 1 failed: announce: No space left on device'; rm root/changes\n"
		"send ''; announced 'shop 1'; send ''; announced 'shop 1'");
}

static void test_damage_is_named_and_can_be_repaired(void **state)
{
	(void)state;
	assert_script(TOOLS SHOP "mkdir root/shop.app/log.res; send ''\n"
				 "said 'resume shop 1 failed: log.res: Is a directory'\n"
				 "rmdir root/shop.app/log.res; echo junk >root/shop.app/manifest\n"
				 "send 'update shop 2 db postgres 1\\n' 2>err\n"
				 "grep 'shop.app is not resumed' err; said 'update shop 2 done'");
}

static void test_bad_lines_are_refused_and_the_rest_go_on(void **state)
{
	(void)state;
	assert_script(
		TOOLS
		"send \"put a 1\\nadd ../a 1\\nadd a -1\\nadd a 1 x k 1 y\\ndelete a 1 x k 1\\n"
		"add a 1 x k %070000d\\nadd a\\0 1\\n\\nadd b 1\\nadd c 1 x k\"\n"
		"[ \"$(sed -n 's/^line \\([0-9]*\\) refused: ..*/\\1/p' out | xargs)\" = '1 2 3 4 "
		"5 6 7 10' ]\n"
		"grep -x 'add b 1 done' out; [ \"$(ls root | xargs)\" = 'b.app changes' ]\n"
		"if flock root agent root <in 2>err; then false; fi; grep 'another agent' err");
}

#define APPS 6
#define ITEMS 200
#define AHEAD 12 /* how far the sender runs ahead of the answers */

/* An item's version is its number, from 1. It decides the item's key and what is asked. */
static int app_of(int item)
{
	return item * 7 / 3 % APPS;
}

static bool deletes(int item)
{
	return item % 11 == 0;
}

static void describe(FILE *file, int item)
{
	if (!deletes(item))
		fprintf(file, "net kind%d %d; db postgres 1 net; web%d nginx 1 db", item % 5 == 0,
			item, item % 3);
	fputc('\n', file);
}

struct agent {
	pid_t pid;
	FILE *in, *out;
};

static struct agent start_agent(void)
{
	char *argv[] = { AGENT, "root", NULL };
	posix_spawn_file_actions_t actions;
	int in[2], out[2];
	pid_t pid;

	assert_ok(pipe2(in, O_CLOEXEC));
	assert_ok(pipe2(out, O_CLOEXEC));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	assert_ok(posix_spawn(&pid, AGENT, &actions, NULL, argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	close(in[0]);
	close(out[1]);
	return (struct agent){ pid, fdopen(in[1], "w"), fdopen(out[0], "r") };
}

static int stop_agent(struct agent *agent)
{
	char line[256];
	int status;

	fclose(agent->in);
	while (fgets(line, sizeof(line), agent->out))
		assert_null(strstr(line, "failed"));
	fclose(agent->out);
	assert_int_equal(waitpid(agent->pid, &status, 0), agent->pid);
	return status;
}

/* Send from the first unanswered item on, until @answers have come. Return: the next such item. */
static int converse(struct agent *agent, int first, int answers)
{
	bool answered[ITEMS + 2] = { false };
	char line[256];

	for (int next = first; answers > 0 && first <= ITEMS;) {
		for (; next <= ITEMS && next < first + AHEAD; next++) {
			fprintf(agent->in, "%s app%d %d ", deletes(next) ? "delete" : "update",
				app_of(next), next);
			describe(agent->in, next);
		}
		assert_ok(fflush(agent->in));
		assert_non_null(fgets(line, sizeof(line), agent->out));
		if (strstr(line, "failed") || strstr(line, "refused"))
			fail_msg("%s", line);
		answers--;
		if (line[0] != 'r')
			answered[strtol(strchr(line + strlen("update app"), ' '), NULL, 10)] = true;
		while (answered[first])
			first++;
	}
	return first;
}

/* The reconciler finds nothing to do, and the last announcement is of the last item. */
static void check_app(int app)
{
	FILE *wanted = fopen("wanted", "w");
	char script[1024];
	int last = ITEMS;

	while (app_of(last) != app)
		last--;
	describe(wanted, last);
	fclose(wanted);
	snprintf(script, sizeof(script),
		 TOOLS "app=app%d; version=%d\n"
		       "[ \"$(grep \"^$app \" root/changes | tail -n1)\" = \"$app $version\" ]\n"
		       "if [ $version = 0 ]; then [ ! -e root/$app.app ]; exit; fi\n"
		       "reconciler --dry-run wanted root/$app.app >out; said ''; [ $(ls "
		       "root/$app.app | wc -l) = 5 ]",
		 app, deletes(last) ? 0 : last);
	assert_script(script);
}

static void test_nothing_is_lost_to_sigkill(void **state)
{
	unsigned seed = 1;
	int kills = 0;

	(void)state;
	assert_script("mkdir root");
	for (int first = 1; first <= ITEMS; kills++) {
		struct agent agent = start_agent();

		first = converse(&agent, first, 1 + rand_r(&seed) % (APPS + 2 * AHEAD));
		nap(rand_r(&seed) % 1500 * DGR_US);
		assert_ok(kill(agent.pid, SIGKILL));
		assert_true(WIFSIGNALED(stop_agent(&agent)));
	}
	assert_true(kills >= ITEMS / (APPS + 2 * AHEAD));

	struct agent agent = start_agent();

	assert_ok(stop_agent(&agent));
	for (int app = 0; app < APPS; app++)
		check_app(app);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_an_application_from_add_to_delete),
		scratch_test(test_repeated_items_are_dropped_and_drift_is_repaired),
		scratch_test(test_a_held_item_does_not_undo_a_newer_version),
		scratch_test(test_an_interrupted_deletion_is_finished),
		scratch_test(test_the_journal_keeps_an_announcement),
		scratch_test(test_damage_is_named_and_can_be_repaired),
		scratch_test(test_bad_lines_are_refused_and_the_rest_go_on),
		scratch_test(test_nothing_is_lost_to_sigkill),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
