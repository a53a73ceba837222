/* The figures as JSON. Every duration is a whole number of nanoseconds. */
#include <inttypes.h>

#include "memory.h"
#include "output.h"

static void set_part(json_t *object, enum part part, json_t *value)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_ns", part_names[part]);
	json_object_set_new(object, key, allocated(value));
}

static void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, allocated(json_integer((json_int_t)count)));
}

/* A string, because most readers round a number of more than 53 bits. */
static void set_tag(json_t *object, uint64_t tag)
{
	json_object_set_new(object, "tag", json_sprintf("%" PRIu64, tag));
}

static void set_error(json_t *object, int64_t result)
{
	json_object_set_new(object, "error",
			    result < 0 ? json_string(result_word(result).text) : json_null());
}

static json_t *named_object(const struct row_text *names)
{
	return allocated(json_pack("{ss ss*}", "graph", names->graph, "name",
				   names->is_run ? NULL : names->name));
}

/* A run's time has no parts: its actions overlap. */
static enum part parts_of(const struct row_text *names)
{
	return names->is_run ? PART_TOTAL + 1 : PARTS;
}

static json_t *summary_json(const struct summary *summary)
{
	static const char *const keys[FIGURES] = { "p50", "p99", "p999", "max" };
	json_t *object = allocated(json_object());

	for (enum figure figure = 0; figure < FIGURES; figure++)
		set_count(object, keys[figure], summary->ns[figure]);
	set_count(object, "sum", summary->sum_ns);
	return object;
}

static json_t *rows_json(const struct rows *rows)
{
	json_t *array = allocated(json_array());

	for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
		json_t *object = named_object(&row->names);

		set_count(object, "count", row->count);
		set_count(object, "errors", row->errors);
		set_error(object, row->error);
		set_count(object, "canceled", row->canceled);
		if (!row->names.is_run)
			set_count(object, "not_run", row->not_run);
		for (enum part part = 0; part < parts_of(&row->names); part++)
			set_part(object, part, summary_json(&row->parts[part]));
		json_array_append_new(array, object);
	}
	return array;
}

json_t *sample_json(const struct sample *sample, const struct row_text *names)
{
	json_t *object = named_object(names);

	set_tag(object, sample->tag);
	json_object_set_new(object, "result", json_integer(sample->result));
	set_error(object, sample->result);
	set_count(object, "cpu", sample->cpu);
	if (!names->is_run) {
		set_count(object, "attempts", sample->attempts);
		json_object_set_new(object, "opcode",
				    sample->opcode == NO_OPCODE
					    ? json_null()
					    : json_string(opcode_word(sample->opcode).text));
	}
	set_count(object, "ready_ns", sample->ready_ns);
	for (enum part part = 0; part < parts_of(names); part++)
		set_part(object, part, json_integer((json_int_t)sample->part_ns[part]));
	return object;
}

static json_t *backends_json(const struct snapshot *snapshot)
{
	json_t *list = allocated(json_array());

	for (enum backend_choice choice = 0; choice < BACKEND_CHOICES; choice++)
		if (snapshot->backends[choice])
			json_array_append_new(list,
					      json_pack("{ss ss}", "name", backend_name(choice),
							"reason", backend_reason(choice)));
	return list;
}

static void set_text(json_t *object, const char *key, const char *text)
{
	json_object_set_new(object, key, allocated(json_string(text)));
}

static json_t *wait_json(const struct tasks *tasks, const struct sighting *task)
{
	const struct census *census = &tasks->census;
	json_t *object = allocated(json_object());
	struct printable file;

	set_text(object, "kind", census_text(census, task->kind));
	if (task->name)
		set_text(object, "name", census_text(census, task->name));
	if (task->unit)
		json_object_set_new(object, census_text(census, task->unit),
				    json_integer(task->number));
	tasks_name_file(tasks, task, &file);
	if (*file.text)
		set_text(object, "file", file.text);
	if (task->is_calling)
		set_count(object, "call_ns", task->call_ns);
	if (task->holders.count) {
		json_t *holders = allocated(json_object());

		set_count(holders, "count", task->holders.count);
		set_text(holders, "path", census_text(census, task->holders.path));
		set_tag(holders, task->holders.tag);
		json_object_set_new(object, "holders", holders);
	}
	return object;
}

static json_t *tasks_json(const struct tasks *tasks)
{
	const struct census *census = &tasks->census;
	json_t *array = allocated(json_array());

	for (size_t i = 0; i < census->tasks.count; i++) {
		const struct sighting *task = &census->tasks.items[i];
		json_t *object = allocated(json_object());
		struct phrase phrase;

		phrase_init(&phrase, census, task);
		set_text(object, "path", census_text(census, task->path));
		set_text(object, "graph", census_text(census, task->graph));
		set_text(object, "name", census_text(census, task->action));
		set_count(object, "count", task->count);
		set_count(object, "oldest_ns", task->age_ns);
		set_tag(object, task->tag);
		set_text(object, "waits_for", phrase.text);
		json_object_set_new(object, "wait", wait_json(tasks, task));
		json_array_append_new(array, object);
	}
	return array;
}

static void print_root(FILE *out, json_t *root)
{
	json_dumpf(allocated(root), out, JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(root);
}

void json_print_stuck(FILE *out, const struct tasks *tasks)
{
	print_root(out,
		   json_pack("{si so}", "pid", tasks->target->pid, "stuck", tasks_json(tasks)));
}

void json_print(FILE *out, const struct snapshot *snapshot, pid_t pid)
{
	json_t *slowest = allocated(json_array());
	json_t *root = allocated(json_pack(
		"{si so so so so}", "pid", pid, "in_flight",
		snapshot->in_flight->trouble ? json_null() : tasks_json(snapshot->in_flight),
		"actions", rows_json(&snapshot->actions), "runs", rows_json(&snapshot->runs),
		"slowest", slowest));

	for (size_t i = 0; i < snapshot->slowest_count; i++)
		json_array_append_new(slowest, sample_json(&snapshot->slowest[i].sample,
							   &snapshot->slowest[i].names));
	json_object_set_new(root, "backends", backends_json(snapshot));
	set_count(root, "elapsed_ns", snapshot->elapsed_ns);
	set_count(root, "span_ns", snapshot->span_ns);
	set_count(root, "dropped", snapshot->losses.dropped);
	set_count(root, "unjoined", snapshot->losses.unjoined);
	set_count(root, "lost_samples", snapshot->losses.samples);
	print_root(out, root);
}
