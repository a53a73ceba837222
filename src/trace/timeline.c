/*
 * Streams tasks and runs to a file in the Trace Event format. They overlap freely, so each is an
 * asynchronous slice, and a viewer stacks those of one name in one track.
 */
#include <inttypes.h>

#include "memory.h"
#include "output.h"

/* Few enough that a target which outruns the writer cannot keep signals and deadlines waiting. */
#define BATCH 4096

struct timeline {
	FILE *file;
	const char *path;
	const struct trace_bpf *bpf;
	struct ring_buffer *ring;
	uint64_t slices;
	pid_t pid;
};

/* Takes @args. */
static void write_event(struct timeline *timeline, char phase, const json_t *name, uint64_t ns,
			json_t *args)
{
	FILE *file = timeline->file;

	fprintf(file,
		",\n{\"ph\":\"%c\",\"cat\":\"dagring\",\"pid\":%d,\"tid\":%d,\"id2\":{\"local\":"
		"\"%#" PRIx64 "\"},\"ts\":%" PRIu64 ".%03" PRIu64 ",\"name\":",
		phase, timeline->pid, timeline->pid, timeline->slices, ns / 1000, ns % 1000);
	json_dumpf(name, file, JSON_ENCODE_ANY);
	if (args) {
		fputs(",\"args\":", file);
		json_dumpf(args, file, JSON_COMPACT);
		json_decref(args);
	}
	fputc('}', file);
}

static int write_slice(void *context, void *data, size_t size)
{
	struct timeline *timeline = context;
	const struct sample *sample = data;
	struct row_text names;
	json_t *name;

	if (size < sizeof(*sample) || !row_text_init(&names, timeline->bpf, sample->row))
		return 0;
	timeline->slices++;
	name = allocated(json_sprintf(names.is_run ? "run %s" : "%s", names.label));
	write_event(timeline, 'b', name, sample->ready_ns, sample_json(sample, &names));
	write_event(timeline, 'e', name, sample->ready_ns + sample->part_ns[PART_TOTAL], NULL);
	json_decref(name);
	row_text_fini(&names);
	return timeline->slices % BATCH ? 0 : -EAGAIN;
}

struct timeline *timeline_open(const char *path, const struct trace_bpf *bpf, pid_t pid)
{
	struct timeline *timeline = array_new(1, sizeof(*timeline));

	*timeline = (struct timeline){ .path = path, .bpf = bpf, .pid = pid };
	timeline->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.timeline), write_slice, timeline, NULL);
	if (!timeline->ring)
		kernel_refused("map the timeline's buffer", -errno);
	timeline->file = fopen(path, "we");
	if (!timeline->file)
		err(EXIT_FAILURE, "cannot write %s", path);
	fprintf(timeline->file,
		"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,"
		"\"name\":\"process_name\",\"args\":{\"name\":\"dagring\"}}",
		pid);
	return timeline;
}

bool timeline_drain(struct timeline *timeline)
{
	return ring_buffer__consume(timeline->ring) == -EAGAIN;
}

void timeline_close(struct timeline *timeline)
{
	while (timeline_drain(timeline))
		;
	fputs("\n]}\n", timeline->file);
	if (ferror(timeline->file) | fclose(timeline->file))
		err(EXIT_FAILURE, "cannot write %s", timeline->path);
	ring_buffer__free(timeline->ring);
	free(timeline);
}
