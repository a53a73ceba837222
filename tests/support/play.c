/* Reads a play's text into a graph, and acts its parts. */
#include "support/test.h"

#define LINKS ">~^?|"
#define MARKS "!=@#+"

static int64_t leave(struct dgr_task *task, int64_t result, void *arg)
{
	struct part *part = arg;

	(void)task;
	part->ended = ++part->play->clock;
	return result;
}

static int64_t stay_stubbornly(struct dgr_task *task, void *arg)
{
	struct part *part = arg;
	int releases = part->releases;

	part->calls++;
	while (part->releases == releases) {
		part->told_to_stop = dgr_task_canceled(task);
		nap(50 * DGR_US);
	}
	return part->result;
}

static int64_t act(struct dgr_task *task, void *arg)
{
	struct part *part = arg;

	part->began = ++part->play->clock;
	if (part->children) {
		part->calls++;
		dgr_task_then(task, leave, part);
		return dgr_task_child(task, part->children, NULL);
	}
	if (part->mark == '#') {
		dgr_task_then(task, leave, part);
		return dgr_task_blocking(task, stay_stubbornly, part);
	}
	if (part->mark == '@') {
		dgr_task_then(task, leave, part);
		part->token = dgr_task_token(task);
		part->calls++;
		return DGR_PENDING;
	}
	if (part->mark == '=')
		dgr_task_unchanged(task);
	part->calls++;
	return leave(task, part->mark == '!' ? -EIO : 0, part);
}

static int find(const struct play *play, const char *name)
{
	for (int id = 0; id < dgr_graph_size(play->graph); id++)
		if (strcmp(dgr_action_name(play->graph, id), name) == 0)
			return id;
	return -1;
}

/* Read one mention of an action, and move *@text past it. */
static int read_action(struct play *play, const char **text)
{
	const char *marks = *text, *start = marks + strspn(marks, MARKS);
	int length = (int)strcspn(start, LINKS " ");
	char name[64];

	assert_in_range(length, 1, sizeof(name) - 1);
	snprintf(name, sizeof(name), "%.*s", length, start);
	int id = find(play, name);

	if (id < 0) {
		id = dgr_graph_size(play->graph);
		assert_true(id < MAX_PARTS);
		play->parts[id].play = play;
		assert_int_equal(dgr_graph_add(play->graph, name, act, &play->parts[id]), id);
	}
	for (; marks < start; marks++) {
		if (*marks == '+')
			assert_ok(dgr_action_set_cleanup(play->graph, id));
		else
			play->parts[id].mark = *marks;
	}
	*text = start + length;
	return id;
}

static int link_by_event(struct dgr_graph *graph, int right, int left)
{
	char event[64];

	snprintf(event, sizeof(event), "%s", dgr_action_name(graph, left));
	assert_ok(dgr_graph_emit(graph, left, event));
	return dgr_graph_want(graph, right, event);
}

struct play *play_new(const char *text)
{
	static int (*const links[])(struct dgr_graph *, int, int) = {
		dgr_graph_require,    dgr_graph_after, dgr_graph_on_change,
		dgr_graph_on_failure, link_by_event,
	};
	struct play *play = calloc(1, sizeof(*play));

	if (!play)
		abort();
	play->graph = new_graph();
	while (*(text += strspn(text, " "))) {
		int left = read_action(play, &text);

		while (*text && *text != ' ') {
			size_t link = strcspn(LINKS, (char[]){ *text++, '\0' });
			int right = read_action(play, &text);

			assert_ok(links[link](play->graph, right, left));
			left = right;
		}
	}
	return play;
}

int play_nest(struct play *play, const char *name, struct play *child)
{
	child->next_child = play->children;
	play->children = child;
	assert_ok(dgr_graph_seal(child->graph));
	return dgr_graph_add(play->graph, name, run_children, child->graph);
}

void play_free(struct play *play)
{
	dgr_run_free(play->run);
	while (play->children) {
		struct play *child = play->children;

		play->children = child->next_child;
		play_free(child);
	}
	dgr_graph_free(play->graph);
	free(play);
}

int play_id(const struct play *play, const char *name)
{
	int id = find(play, name);

	if (id < 0)
		fail_msg("the play has no action %s", name);
	return id;
}

struct part *play_part(struct play *play, const char *name)
{
	return &play->parts[play_id(play, name)];
}

static void rewind_play(struct play *play, struct dgr_executor *executor)
{
	for (struct part *part = play->parts; part < play->parts + MAX_PARTS; part++)
		part->calls = part->releases = part->began = part->ended = part->told_to_stop = 0;
	play->executor = executor;
	for (struct play *child = play->children; child; child = child->next_child)
		rewind_play(child, executor);
}

void play_start(struct play *play, struct dgr_executor *executor, const struct dgr_run_opts *opts)
{
	dgr_run_free(play->run);
	play->run = NULL;
	rewind_play(play, executor);
	play->earlier_ends = counters_of(executor).actions;
	assert_ok(dgr_graph_seal(play->graph));
	assert_ok(dgr_run_start(executor, play->graph, opts, &play->run));
}

int play_run(struct play *play, struct dgr_executor *executor, const struct dgr_run_opts *opts)
{
	play_start(play, executor, opts);
	return dgr_run_wait(play->run);
}

void play_await(struct play *play, const char *name)
{
	struct part *part = play_part(play, name);

	pump_until(play->executor, part->calls > part->releases);
}

void play_await_state(struct play *play, const char *name, enum dgr_state state)
{
	pump_until(play->executor, play_state(play, name) == (int)state);
}

void play_await_ends(struct play *play, int count)
{
	pump_until(play->executor,
		   counters_of(play->executor).actions >= play->earlier_ends + count);
}

void play_release(struct play *play, const char *name, int64_t result)
{
	struct part *part = play_part(play, name);

	play_await(play, name);
	part->result = result;
	part->releases++;
	if (part->mark == '@')
		assert_ok(dgr_token_complete(part->token, result));
}

int play_state(const struct play *play, const char *name)
{
	return dgr_run_state(play->run, play_id(play, name));
}

int64_t play_result(const struct play *play, const char *name)
{
	return dgr_run_result(play->run, play_id(play, name));
}

const char *play_states(const struct play *play)
{
	static char text[MAX_PARTS * 80];
	char *end = text;

	*end = '\0';
	for (int state = DGR_STATE_WAITING; state <= DGR_STATE_CANCELED; state++) {
		const char *group = end;

		for (int id = 0; id < dgr_graph_size(play->graph); id++) {
			if (dgr_run_state(play->run, id) != state)
				continue;
			if (end == group)
				end = stpcpy(stpcpy(end, end > text ? ", " : ""),
					     dgr_state_name(state));
			end = stpcpy(stpcpy(end, " "), dgr_action_name(play->graph, id));
		}
	}
	return text;
}

bool play_in_order(struct play *play, const char *first, const char *second)
{
	int ended = play_part(play, first)->ended;

	return ended && ended < play_part(play, second)->began;
}
