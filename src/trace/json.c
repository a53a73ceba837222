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

static void set_error(json_t *object, int64_t result)
{
	json_object_set_new(object, "error",
			    result < 0 ? json_string(result_word(result).text) : json_null());
}

static json_t *named_object(const struct names *names)
{
	return allocated(json_pack("{ss ss*}", "graph", names->graph, "name",
				   names->is_run ? NULL : names->name));
}

/* A run's time has no parts: its actions overlap. */
static enum part parts_of(const struct names *names)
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

json_t *sample_json(const struct sample *sample, const struct names *names)
{
	json_t *object = named_object(names);

	/* A string, because most readers round a number of more than 53 bits. */
	json_object_set_new(object, "tag", json_sprintf("%" PRIu64, (uint64_t)sample->tag));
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

void json_print(FILE *out, const struct snapshot *snapshot, pid_t pid)
{
	json_t *slowest = allocated(json_array());
	json_t *root = allocated(json_pack("{si so so so}", "pid", pid, "actions",
					   rows_json(&snapshot->actions), "runs",
					   rows_json(&snapshot->runs), "slowest", slowest));

	for (size_t i = 0; i < snapshot->slowest_count; i++)
		json_array_append_new(slowest, sample_json(&snapshot->slowest[i].sample,
							   &snapshot->slowest[i].names));
	json_object_set_new(root, "backends", backends_json(snapshot));
	set_count(root, "elapsed_ns", snapshot->elapsed_ns);
	set_count(root, "span_ns", snapshot->span_ns);
	set_count(root, "dropped", snapshot->losses.dropped);
	set_count(root, "unjoined", snapshot->losses.unjoined);
	set_count(root, "lost_samples", snapshot->losses.samples);
	json_dumpf(root, out, JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(root);
}
