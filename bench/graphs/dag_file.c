/*
 * Reading .dag files. After any comments comes "NODES EDGES", then a line for each node in order
 * of id: "NAME COST_US PARENT_COUNT PARENT_ID...". A parent may come later than its child.
 */
#include "bench.h"
#include "dag.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define SUFFIX ".dag"
#define MAX_COST_US 1000000000000LL

struct reader {
	const char *path;
	FILE *file;
	char *line, *rest;
	size_t capacity;
	int number;
};

static struct dag **loaded;
static int loaded_count;

#define refuse(reader, format, ...)                                                                \
	bench_fail("%s:%d: " format, (reader)->path, (reader)->number, ##__VA_ARGS__)

/* Move to the next line that is neither blank nor a comment. */
static bool next_line(struct reader *reader)
{
	while (getline(&reader->line, &reader->capacity, reader->file) >= 0) {
		reader->rest = reader->line;
		if (reader->number++ == 0 && strncmp(reader->rest, "\xef\xbb\xbf", 3) == 0)
			reader->rest += 3;
		reader->rest += strspn(reader->rest, BLANKS);
		if (*reader->rest && *reader->rest != '#')
			return true;
	}
	if (ferror(reader->file))
		bench_fail("%s: %s", reader->path, strerror(errno));
	return false;
}

static char *next_word(struct reader *reader)
{
	return strtok_r(reader->rest, BLANKS, &reader->rest);
}

static long long next_number(struct reader *reader, const char *what, long long least,
			     long long most)
{
	char *word = next_word(reader), *end;

	if (!word)
		refuse(reader, "%s is missing", what);
	long long number = strtoll(word, &end, 10);

	if (*end || number < least || number > most)
		refuse(reader, "%s must be a whole number from %lld to %lld", what, least, most);
	return number;
}

static void end_line(struct reader *reader)
{
	if (next_word(reader))
		refuse(reader, "there is more on this line than its counts allow");
}

static void read_node(struct reader *reader, struct dag *dag, int node, int edges)
{
	if (!next_line(reader))
		refuse(reader, "the file ends after %d of %d nodes", node, dag->nodes);
	const char *name = next_word(reader);

	dag->names[node] = strcpy(bench_alloc(strlen(name) + 1, 1), name); /* NOLINT: it fits */
	dag->cost_us[node] = (uint64_t)next_number(reader, "the cost", 0, MAX_COST_US);
	dag->parents.first[node] = dag->edges;
	for (long long left = next_number(reader, "the parent count", 0, INT_MAX); left; left--) {
		if (dag->edges == edges)
			refuse(reader, "there are more edges than the %d declared", edges);
		dag->parents.ids[dag->edges++] =
			(int)next_number(reader, "a parent's id", 0, dag->nodes - 1);
	}
	end_line(reader);
}

static void read_dag(const char *path, struct dag **out)
{
	struct reader reader = { .path = path, .file = fopen(path, "re") };

	if (!reader.file)
		bench_fail("%s: %s", path, strerror(errno));
	if (!next_line(&reader))
		refuse(&reader, "the counts of nodes and edges are missing");
	int nodes = (int)next_number(&reader, "the node count", 1, DGR_MAX_GRAPH_SIZE);
	int edges = (int)next_number(&reader, "the edge count", 0, DGR_MAX_GRAPH_SIZE);
	struct dag *dag = *out = dag_new(nodes, edges);

	end_line(&reader);
	dag->names = bench_alloc((size_t)nodes, sizeof(*dag->names));
	for (int node = 0; node < nodes; node++)
		read_node(&reader, dag, node, edges);
	if (next_line(&reader))
		refuse(&reader, "there are more nodes than the %d declared", nodes);
	if (dag->edges != edges)
		refuse(&reader, "%d edges were declared, but there are %d", edges, dag->edges);
	free(reader.line);
	fclose(reader.file);
	dag_finish(dag);
}

static int is_dag_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && suffix && strcmp(suffix, SUFFIX) == 0;
}

void dag_load_folder(const char *path)
{
	struct dirent **entries;
	int count = scandir(path, &entries, is_dag_file, alphasort);

	if (count < 0)
		bench_fail("%s: %s", path, strerror(errno));
	if (count == 0)
		bench_fail("%s: there is no " SUFFIX " file in this folder", path);
	loaded = bench_alloc((size_t)count, sizeof(*loaded));
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		char file[PATH_MAX + NAME_MAX];

		snprintf(file, sizeof(file), "%s/%s", path, name);
		read_dag(file, &loaded[i]);
		memcpy(loaded[i]->name, name, strlen(name) - strlen(SUFFIX));
		free(entries[i]);
	}
	free(entries);
	loaded_count = count;
}

const struct dag *dag_loaded(int index)
{
	return index < loaded_count ? loaded[index] : NULL;
}
