/*
 * The format wants the events of one "thread" to nest or not to overlap at all. So an attempt takes
 * a vacant track for as long as it runs, and there are as many tracks as ever ran at once.
 */
#include "cli/show/timeline.h"

#include "cli/base/number.h"
#include "cli/show/json_out.h"

struct span {
	const struct step *step;
	uint64_t start_ns, end_ns;
	size_t track;
	uint32_t attempt;
	const char *state;
	bool parent;
};

static void open_span(struct timeline *timeline, const struct dgr_record *record, const char *state)
{
	struct step *step = step_of(record);
	struct span span = { .step = step,
			     .start_ns = now_ns(),
			     .attempt = record->attempts,
			     .state = state,
			     .parent = step_is_parent(step) };
	struct tracks *tracks = &timeline->tracks[span.parent];

	if (tracks->vacant->len) {
		span.track = g_array_index(tracks->vacant, size_t, tracks->vacant->len - 1);
		g_array_set_size(tracks->vacant, tracks->vacant->len - 1);
	} else {
		span.track = ++tracks->count;
	}
	g_array_append_val(timeline->spans, span);
	step->open_span = timeline->spans->len;
}

/* With no @state it keeps the one that it began with. */
static void close_span(struct timeline *timeline, struct step *step, const char *state)
{
	if (!step->open_span)
		return;

	struct span *span = &g_array_index(timeline->spans, struct span, step->open_span - 1);

	span->end_ns = now_ns();
	span->state = state ?: span->state;
	g_array_append_val(timeline->tracks[span->parent].vacant, span->track);
	step->open_span = 0;
}

void timeline_observe(struct timeline *timeline, enum dgr_moment moment,
		      const struct dgr_record *record)
{
	struct step *step = step_of(record);

	if (moment == DGR_MOMENT_STARTED) {
		close_span(timeline, step, NULL);
		open_span(timeline, record, dgr_state_name(DGR_STATE_RUNNING));
	} else if (moment == DGR_MOMENT_RETRYING) {
		close_span(timeline, step, dgr_state_name(DGR_STATE_FAILED));
		if (step->action->retry->opts.delay_ns)
			open_span(timeline, record, "waiting to retry");
	} else if (moment == DGR_MOMENT_ENDED) {
		close_span(timeline, step,
			   step->backoff_since_ns ? NULL : dgr_state_name(record->state));
	}
}

static json_t *label(const char *what, bool parent, size_t track, json_t *name)
{
	return json_pack("{ss ss si sI s{so}}", "name", what, "ph", "M", "pid", 1 + parent, "tid",
			 (json_int_t)track, "args", "name", name);
}

static json_t *event(const struct span *span, const struct dgr_totals *totals)
{
	uint64_t end_ns = span->end_ns ? span->end_ns - totals->start_ns : totals->wall_ns;
	json_int_t start_us = (json_int_t)((span->start_ns - totals->start_ns) / DGR_US);
	json_int_t end_us = (json_int_t)(end_ns / DGR_US);
	g_autofree char *name = step_path(span->step);

	return json_pack("{so ss ss sI sI si sI s{ss sI}}", "name", json_text(name), "cat",
			 span->state, "ph", "X", "ts", start_us, "dur", MAX(end_us - start_us, 0),
			 "pid", 1 + span->parent, "tid", (json_int_t)span->track, "args", "state",
			 span->state, "attempt", (json_int_t)span->attempt);
}

void timeline_write(const struct timeline *timeline, const struct dgr_totals *totals, FILE *file)
{
	json_write(file, "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n",
		   label("process_name", false, 0, json_string("actions")));
	if (timeline->tracks[true].count)
		json_write(
			file, ",\n",
			label("process_name", true, 0, json_string("for_each and nested plans")));
	for (size_t parent = 0; parent < G_N_ELEMENTS(timeline->tracks); parent++)
		for (size_t track = 1; track <= timeline->tracks[parent].count; track++)
			json_write(file, ",\n",
				   label("thread_name", parent, track, json_string("lane")));
	for (size_t i = 0; i < timeline->spans->len; i++)
		json_write(file, ",\n",
			   event(&g_array_index(timeline->spans, struct span, i), totals));
	fputs("\n]}\n", file);
}

void timeline_init(struct timeline *timeline)
{
	*timeline = (struct timeline){ .spans = g_array_new(false, false, sizeof(struct span)) };
	for (size_t i = 0; i < G_N_ELEMENTS(timeline->tracks); i++)
		timeline->tracks[i].vacant = g_array_new(false, false, sizeof(size_t));
}

void timeline_fini(struct timeline *timeline)
{
	g_array_unref(timeline->spans);
	for (size_t i = 0; i < G_N_ELEMENTS(timeline->tracks); i++)
		g_array_unref(timeline->tracks[i].vacant);
}
