/* Pictures of graphs and runs: what they say, and that Graphviz reads users' text as text. */
#include "support/job.h"
#include "support/test.h"

#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("no '%s' in:\n%s", part, text);                                   \
	} while (0)

static char picture[16384];

static void draw_graph(struct dgr_graph *graph)
{
	FILE *file = fmemopen(picture, sizeof(picture), "w");

	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_graph_write_dot(graph, file));
	fclose(file);
}

static void draw_run(const struct dgr_run *run)
{
	FILE *file = fmemopen(picture, sizeof(picture), "w");
	struct dgr_report *report;

	assert_ok(dgr_report_new(run, &report));
	assert_ok(dgr_report_write_dot(report, file));
	dgr_report_free(report);
	fclose(file);
}

/* The lines of text that Graphviz shows for the picture, as XML. Without Graphviz, skips. */
static const char *rendered(struct dgr_executor *executor)
{
	static struct job job;

	job_init(&job,
		 "command -v dot >/dev/null || exit 77\n"
		 "printf %s \"$0\" | dot -Tsvg | sed -n 's|^<text[^>]*>\\(.*\\)</text>$|\\1|p'");
	job.opts.argv = (const char *[]){ job.shell[0], job.shell[1], job.shell[2], picture, NULL };
	run_action(executor, run_job, &job);
	if (job.exit.code == 77)
		skip_because("it needs Graphviz");
	assert_null(strstr(job.err, "<stdin>"));
	assert_null(strstr(job.err, "Warning:"));
	return job.out;
}

static void test_a_graph_shows_its_clauses(void **state)
{
	struct play *play = play_new("A>B A>B A~C A^D A?E B|F");

	assert_ok(dgr_action_set_type(play->graph, 0, DGR_TYPE_CREATE));
	assert_ok(dgr_action_set_summary(play->graph, 0, "make it"));
	assert_ok(dgr_action_set_wave(play->graph, 0, 3) || dgr_action_set_wave(play->graph, 5, 9));
	assert_ok(dgr_graph_set_external(play->graph, "go") ||
		  dgr_graph_want(play->graph, 1, "go"));
	assert_ok(dgr_graph_set_goal(play->graph, 5));
	assert_int_equal(dgr_graph_write_dot(play->graph, stdout), -EINVAL);
	draw_graph(play->graph);
	play_free(play);

	assert_contains(picture, "n0_0 -> n0_1\n\tn0_0 -> n0_2 [style=dashed label=\" after\"]\n");
	assert_null(strstr(strstr(picture, "n0_0 -> n0_1") + 1, "n0_0 -> n0_1"));
	assert_contains(picture, "n0_0 -> n0_3 [style=dashed label=\" on change\"]");
	assert_contains(picture, "n0_0 -> n0_4 [style=dashed label=\" on failure\"]");
	assert_contains(picture, "n0_6 [label=\"B\" shape=ellipse]");
	assert_contains(picture, "n0_6 -> n0_5");
	assert_contains(picture, "\"F\\nwave 9\" peripheries=2");
	assert_contains(picture, "\"E\\ncleanup\"");
	assert_contains(picture, "\"go\\nexternal\"");
	assert_contains(picture, "\"end of wave 3\"");
	assert_contains(rendered(*state), "A\nmake it\ncreate, wave 3\n");
}

static void test_a_run_shows_what_was_lacking(void **state)
{
	struct play *play = play_new("!A>B>Z B^Z !C|Z !D>Z !E>Z !F>Z G>Z !H~Z =U^S");

	assert_ok(dgr_action_set_retry(play->graph, 0, OPTS(retry, .attempts = 2)));
	assert_int_equal(play_run(play, *state, NULL), DGR_FAILED);
	draw_run(play->run);
	play_free(play);

	char failed[80];

	snprintf(failed, sizeof(failed), "\"A\\nfailed, 2 attempts\\n%s\"", strerror(EIO));
	assert_contains(picture, failed);
	assert_contains(picture, "\"B\\nblocked\\nlacked A\\nroot cause: A\"");
	assert_contains(picture, "\"C\\nnot signalled\"");
	assert_contains(picture, "\"U\\nsucceeded, unchanged\"");
	assert_contains(picture, "\"S\\nskipped\"");
	assert_contains(picture, "n0_0 -> n0_1 [color=");
	assert_contains(picture, "n0_7 -> n0_2\n");
	assert_contains(rendered(*state), "Z\nblocked\nlacked B, D, E and 2 more\nroot cause: A\n");
}

static void test_a_run_shows_children_and_times(void **state)
{
	struct dgr_graph *top = new_graph(), *inner = chain_of(2, succeed, NULL);
	struct dgr_run *run;

	assert_ok(dgr_graph_seal(inner));
	dgr_graph_add(top, "parent", run_children, inner);
	run = start_run(*state, top, OPTS(run, .flags = DGR_RUN_TIMED));
	assert_ok(dgr_run_wait(run));
	draw_run(run);
	dgr_run_free(run);
	dgr_graph_free(inner);
	dgr_graph_free(top);

	assert_contains(picture, "s\" penwidth=3");
	assert_contains(picture, "n1_0 -> n1_1\n");
	assert_contains(picture, "n0_0 -> n1_0 [lhead=cluster1 ");
	assert_contains(rendered(*state), "#1\nsucceeded, ");
}

#define TEN(text) text text text text text text text text text text

static void test_text_stays_text(void **state)
{
	static const struct {
		const char *text, *shown;
	} cases[] = {
		{ "a\"] b [x=\"", "a&quot;] b [x=&quot;" },
		{ "\\N\\l\\", "\\N\\l\\" },
		{ "&amp;<b>{|}", "&amp;amp;&lt;b&gt;{|}" },
		{ "é日😀", "é日😀" },
		{ "a\nb\033[0m\x7f\xc2\x9b", "a\\x0ab\\x1b[0m\\x7f\\xc2\\x9b" },
		{ "\xff\xc0\xaf\xed\xa0\x80\xe6\x97", "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe6\\x97" },
		{ "\xef\xbf\xbf\xf4\x90\x80\x80", "\\xef\\xbf\\xbf\\xf4\\x90\\x80\\x80" },
		{ TEN(TEN(TEN("日"))), TEN("日") "日日日日…" TEN("日") "日日日" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct dgr_graph *graph = new_graph();
		const char *text = cases[i].text, *shown = cases[i].shown;
		char want[1024];

		dgr_graph_add(graph, text, NULL, NULL);
		assert_ok(dgr_graph_set_name(graph, text) || dgr_graph_emit(graph, 0, text) ||
			  dgr_action_set_summary(graph, 0, text));
		draw_graph(graph);
		dgr_graph_free(graph);
		snprintf(want, sizeof(want), "%s\n%s\n%s\n%s\n", shown, shown, shown, shown);
		assert_string_equal(rendered(*state), want);
	}
}

static void test_a_failed_write_is_an_error(void **state)
{
	struct dgr_graph *graph = graph_of(1, NULL, NULL);
	FILE *full = fopen("/dev/full", "w");

	(void)state;
	assert_ok(dgr_graph_seal(graph));
	assert_int_equal(dgr_graph_write_dot(graph, full), -ENOSPC);
	fclose(full);
	dgr_graph_free(graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_a_graph_shows_its_clauses),
		EMBEDDED(test_a_run_shows_what_was_lacking),
		EMBEDDED(test_a_run_shows_children_and_times),
		EMBEDDED(test_text_stays_text),
		GUARDED(test_a_failed_write_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
