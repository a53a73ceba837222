/* A step's name, and its progress in a run. */
#include "cli/plan/step.h"

#include "cli/base/number.h"

void step_add_path(const struct step *step, GString *out)
{
	if (step->parent->action) {
		step_add_path(step->parent, out);
		g_string_append_c(out, '/');
	}
	g_string_append(out, step->label);
}

char *step_path(const struct step *step)
{
	GString *path = g_string_new(NULL);

	step_add_path(step, path);
	return g_string_free(path, false);
}

bool step_set_cause(struct step *step, const char *format, ...)
{
	char *earlier = step->cause;
	va_list arguments;

	va_start(arguments, format);
	step->cause = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_free(earlier);
	return false;
}

/* A parent may end without running its children. They then count as ended with it. */
static void count_end(struct step *step, const struct dgr_record *record)
{
	uint32_t leaves = step->family.leaves - step->leaves_ended;
	bool started = !step_is_parent(step) && !record->resumed && record->attempts;

	step->state = record->state;
	step->changed = record->changed;
	step->parent->failures += record->state == DGR_STATE_FAILED;
	for (; step; step = step->parent) {
		step->leaves_ended += leaves;
		step->some_restored |= record->resumed;
		step->some_started |= started;
	}
}

static void forget_progress(struct step *step)
{
	step->state = DGR_STATE_WAITING;
	step->leaves_ended = 0;
	g_clear_pointer(&step->output, g_free);
	step->failures = 0;
	step->changed = false;
	for (size_t i = 0; i < step->family.count; i++)
		forget_progress(&step->family.children[i]);
}

/* Another attempt at a parent runs its children again. */
static void begin_again(struct step *step)
{
	for (struct step *above = step->parent; above; above = above->parent)
		above->leaves_ended -= step->leaves_ended;
	forget_progress(step);
}

void steps_observe(enum dgr_moment moment, const struct dgr_record *record)
{
	struct step *step = step_of(record);

	if (step->backoff_since_ns) {
		step->backoff_ns += now_ns() - step->backoff_since_ns;
		step->backoff_since_ns = 0;
		if (moment == DGR_MOMENT_STARTED)
			begin_again(step);
	}
	if (moment == DGR_MOMENT_RETRYING)
		step->backoff_since_ns = now_ns();
	else if (moment == DGR_MOMENT_ENDED)
		count_end(step, record);
}

void family_fini(struct family *family)
{
	for (size_t i = 0; i < family->count; i++) {
		struct step *step = &family->children[i];

		family_fini(&step->family);
		g_clear_pointer(&step->cause, g_free);
		g_clear_pointer(&step->output, g_free);
		g_clear_pointer(&step->rerun_reason, g_free);
		g_clear_pointer(&step->handler_env, g_strfreev);
		string_clear(&step->tail);
	}
	g_clear_pointer(&family->graph, dgr_graph_free);
}
