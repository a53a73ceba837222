/* Sorting and merging sightings, and putting them into words. */
#include "inspect/census.h"
#include "inspect/words.h"
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void census_fini(struct census *census)
{
	free(census->tasks.items);
	names_fini(&census->texts);
}

static int compare_by(const struct sighting *a, const struct sighting *b, enum likeness likeness)
{
	if (likeness == SAME_TASK)
		return COMPARE(a->address, b->address);
	if (likeness == SAME_ACTION)
		return COMPARE(a->graph, b->graph) ?: COMPARE(a->action, b->action);
	return COMPARE(a->path, b->path) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->name, b->name);
}

/* Ages tie within a tick of the clock. A parent's path was met first, and so has a lower number. */
static int oldest_first(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return COMPARE(b->age_ns, a->age_ns) ?: COMPARE(a->tag, b->tag) ?: COMPARE(a->path, b->path);
}

static int alike_together(const void *a, const void *b, void *likeness)
{
	return compare_by(a, b, *(enum likeness *)likeness) ?: oldest_first(a, b);
}

void census_merge(struct census *census, enum likeness likeness)
{
	struct sighting *tasks = census->tasks.items;
	size_t kept = 1;

	if (!census->tasks.count)
		return;
	qsort_r(tasks, census->tasks.count, sizeof(*tasks), alike_together, &likeness);
	for (size_t i = 1; i < census->tasks.count; i++) {
		if (compare_by(&tasks[kept - 1], &tasks[i], likeness))
			tasks[kept++] = tasks[i];
		else if (likeness != SAME_TASK)
			tasks[kept - 1].count += tasks[i].count;
	}
	census->tasks.count = kept;
	qsort(tasks, kept, sizeof(*tasks), oldest_first);
}

__attribute__((format(printf, 2, 3))) static void say(struct phrase *phrase, const char *format,
						      ...)
{
	size_t used = strlen(phrase->text), room = sizeof(phrase->text) - used;
	va_list arguments;

	va_start(arguments, format);
	if ((size_t)vsnprintf(phrase->text + used, room, format, arguments) >= room) {
		/* It was cut short, perhaps within a UTF-8 character: end it at an ASCII one. */
		for (used += room - 1; phrase->text[used - 1] & 0x80; used--)
			phrase->text[used - 1] = '\0';
	}
	va_end(arguments);
}

void phrase_init(struct phrase *phrase, const struct census *census, const struct sighting *task)
{
	phrase->text[0] = '\0';
	say(phrase, "%s", census_text(census, task->kind));
	if (task->name)
		say(phrase, " %s", census_text(census, task->name));
	if (task->is_calling)
		say(phrase, " that has not returned in %s", duration_word(task->call_ns).text);
	if (task->unit)
		say(phrase, ", %s %d", census_text(census, task->unit), task->number);
	if (task->holders.count)
		say(phrase, ", held by %s (tag %" PRIu64 ")",
		    census_text(census, task->holders.path), task->holders.tag);
	if (task->holders.count > 1)
		say(phrase, " and %" PRIu64 " more", task->holders.count - 1);
}

void census_write_metrics(const struct census *census, FILE *file)
{
	static const char *const families[][2] = {
		{ "dagring_action_in_flight", "Tasks that have started and not ended." },
		{ "dagring_action_oldest_seconds", "The age of the oldest task in flight." },
	};

	for (size_t is_age = 0; is_age < ARRAY_SIZE(families); is_age++) {
		write_family(file, families[is_age][0], "gauge", families[is_age][1]);
		for (size_t i = 0; i < census->tasks.count; i++) {
			const struct sighting *task = &census->tasks.items[i];

			write_sample(file, families[is_age][0],
				     LABELS("graph", census_text(census, task->graph), "action",
					    census_text(census, task->action)),
				     is_age ? seconds_word(task->age_ns) : count_word(task->count));
		}
	}
}
