/* What an observer is told, and what a dry run calls. */
#include "support/test.h"

#include <pthread.h>

#define MAX_NOTES 64

struct notebook {
	pthread_mutex_t lock;
	int count;
	struct note {
		enum dgr_moment moment;
		struct dgr_record record;
		char path[32];
	} notes[MAX_NOTES];
};

static void take_note(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	struct notebook *book = data;

	pthread_mutex_lock(&book->lock);
	struct note *note = &book->notes[book->count++ % MAX_NOTES];

	note->moment = moment;
	note->record = *record;
	dgr_run_path(record->run, record->action, note->path, sizeof(note->path));
	pthread_mutex_unlock(&book->lock);
}

#define OBSERVED(book, ...) OPTS(run, .data = (book), .observer = take_note, __VA_ARGS__)

/* An action's moments: ready, started, retrying ("again") and ended. */
static const char *moments(const struct notebook *book, const char *path)
{
	static char text[MAX_NOTES + 1];
	int length = 0;

	assert_in_range(book->count, 0, MAX_NOTES);
	for (int i = 0; i < book->count; i++)
		if (strcmp(book->notes[i].path, path) == 0)
			text[length++] = "rsae"[book->notes[i].moment];
	text[length] = '\0';
	return text;
}

static const struct note *find(const struct notebook *book, const char *path,
			       enum dgr_moment moment)
{
	const struct note *note = book->notes;

	for (; note->moment != moment || strcmp(note->path, path) != 0; note++)
		assert_true(note + 1 < book->notes + book->count);
	return note;
}

static const struct dgr_record *ended(const struct notebook *book, const char *path)
{
	return &find(book, path, DGR_MOMENT_ENDED)->record;
}

static void test_record_of_a_success(void **state)
{
	struct notebook book = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct play *play = play_new("=C @B>C");
	uint64_t before_ns = monotonic_ns();

	play_start(play, *state, OBSERVED(&book));
	play_release(play, "B", 42);
	assert_ok(dgr_run_wait(play->run));
	const struct dgr_record *b = ended(&book, "B"), *c = ended(&book, "C");

	assert_string_equal(moments(&book, "B"), "rse");
	assert_ptr_equal(b->run, play->run);
	assert_ptr_equal(b->graph, play->graph);
	assert_int_equal(b->action, play_id(play, "B"));
	assert_int_equal(b->state, DGR_STATE_SUCCEEDED);
	assert_int_equal(b->result, 42);
	assert_int_equal(b->attempts, 1);
	assert_int_equal(b->released_by, -1);
	assert_true(b->changed && !c->changed && !b->resumed);

	const uint64_t instants[] = { before_ns,   b->ready_ns, b->start_ns, b->end_ns,
				      c->ready_ns, c->start_ns, c->end_ns,   monotonic_ns() };

	for (size_t i = 1; i < ARRAY_SIZE(instants); i++)
		assert_true(instants[i - 1] <= instants[i]);
	assert_int_equal(find(&book, "B", DGR_MOMENT_READY)->record.start_ns, 0);
	assert_int_equal(find(&book, "B", DGR_MOMENT_STARTED)->record.end_ns, 0);
	assert_int_equal(find(&book, "B", DGR_MOMENT_STARTED)->record.result, -ENODATA);
	play_free(play);
}

static void test_released_by_names_an_action_through_any_clause(void **state)
{
	struct notebook book = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct play *play = play_new("Z W A>Z A>B>Z B|E");

	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "B"), 0));
	assert_ok(dgr_action_set_wave(play->graph, play_id(play, "W"), 1));
	assert_ok(play_run(play, *state, OBSERVED(&book)));
	for (const char *name = "ZWE"; *name; name++) {
		const struct note *ready = find(&book, (char[]){ *name, '\0' }, DGR_MOMENT_READY);

		assert_true(find(&book, "B", DGR_MOMENT_ENDED) < ready);
		/* With threads, A may still be telling Z when B has already ended. */
		if (*name != 'Z' || counters_of(*state).workers == 1)
			assert_int_equal(ready->record.released_by, play_id(play, "B"));
	}
	assert_int_equal(book.count, 3 * 5);
	play_free(play);
}

static void test_every_action_ends_once_however_it_ends(void **state)
{
	struct notebook book = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct play *play = play_new("!A>B~=C^D~@E~F");

	assert_ok(dgr_action_set_retry(play->graph, 0, OPTS(retry, .attempts = 3)));
	play_start(play, *state, OBSERVED(&book));
	play_await(play, "E");
	dgr_run_cancel(play->run);
	assert_int_equal(dgr_run_wait(play->run), -ECANCELED);
	assert_string_equal(moments(&book, "A"), "rsasase");
	assert_int_equal(find(&book, "A", DGR_MOMENT_RETRYING)->record.result, -EIO);
	assert_int_equal(ended(&book, "A")->attempts, 3);
	assert_int_equal(ended(&book, "A")->start_ns,
			 find(&book, "A", DGR_MOMENT_STARTED)->record.start_ns);
	assert_false(ended(&book, "A")->changed);
	for (const char *name = "BDF"; *name; name++) {
		const char path[] = { *name, '\0' };

		assert_string_equal(moments(&book, path), "re");
		assert_int_equal(ended(&book, path)->state, play_state(play, path));
		assert_int_equal(ended(&book, path)->result, -ENODATA);
		assert_int_equal(ended(&book, path)->attempts, 0);
		assert_int_equal(ended(&book, path)->start_ns, 0);
	}
	play_free(play);
}

static int64_t run_with_other_data(struct dgr_task *task, void *graph)
{
	return dgr_task_child(task, graph, NULL);
}

static void test_children_are_observed_with_the_top_data(void **state)
{
	struct notebook book = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct play *inner = play_new("");
	struct dgr_graph *graph = graph_of(1, run_with_other_data, inner->graph);

	play_nest(inner, "middle", play_new("leaf"));
	assert_ok(dgr_graph_seal(inner->graph));
	assert_ok(finish_run(start_run(*state, graph, OBSERVED(&book))));
	assert_string_equal(moments(&book, "#0/middle/leaf"), "rse");
	assert_ptr_equal(ended(&book, "#0/middle")->graph, inner->graph);
	assert_true(find(&book, "#0/middle", DGR_MOMENT_ENDED) <
		    find(&book, "#0", DGR_MOMENT_ENDED));
	dgr_graph_free(graph);
	play_free(inner);
}

static int64_t preview_no_change(struct dgr_task *task, void *part)
{
	dgr_task_unchanged(task);
	return ((struct part *)part)->mark;
}

static int64_t preview_failure(struct dgr_task *task, void *part)
{
	(void)task, (void)part;
	return -EACCES;
}

static void test_dry_run_follows_the_previews(void **state)
{
	struct play *play = play_new("!A^B @C^D E>F E?G A|H I");

	assert_ok(dgr_action_set_preview(play->graph, play_id(play, "C"), preview_no_change));
	assert_ok(dgr_action_set_preview(play->graph, play_id(play, "E"), preview_failure));
	assert_ok(dgr_graph_set_external(play->graph, "go"));
	assert_ok(dgr_graph_want(play->graph, play_id(play, "I"), "go"));
	assert_int_equal(play_run(play, *state, OPTS(run, .flags = DGR_RUN_DRY)), DGR_FAILED);
	assert_states(play, "succeeded A B C G H I, failed E, skipped D, blocked F");
	assert_int_equal(play_result(play, "C"), '@');
	assert_int_equal(play->clock, 0);
	play_free(play);
}

static void test_real_run_calls_no_preview(void **state)
{
	struct play *play = play_new("A");

	assert_ok(dgr_action_set_preview(play->graph, 0, preview_failure));
	assert_ok(play_run(play, *state, NULL));
	assert_int_equal(play_part(play, "A")->calls, 1);
	play_free(play);
}

static void test_children_inherit_the_dry_run(void **state)
{
	struct notebook book = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct play *play = play_new(""), *children = play_new("!A>B");

	assert_ok(dgr_action_set_preview(play->graph, play_nest(play, "parent", children),
					 run_children));
	assert_ok(play_run(play, *state, OBSERVED(&book, .flags = DGR_RUN_DRY)));
	assert_true(ended(&book, "parent/B")->changed);
	assert_int_equal(children->clock, 0);
	play_free(play);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_record_of_a_success),
		IN_EACH_MODE(test_released_by_names_an_action_through_any_clause),
		IN_EACH_MODE(test_every_action_ends_once_however_it_ends),
		IN_EACH_MODE(test_children_are_observed_with_the_top_data),
		IN_EACH_MODE(test_dry_run_follows_the_previews),
		IN_EACH_MODE(test_real_run_calls_no_preview),
		IN_EACH_MODE(test_children_inherit_the_dry_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
