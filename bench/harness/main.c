/* dagring-bench: the command line, and the order in which things happen. */
#include "graphs/dag.h"
#include "harness.h"

#include <getopt.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
	"Usage: dagring-bench [OPTION...] [ROW[/CASE]...]\n"
	"Measure dagring beside its peers. ROW and CASE are shell patterns; the default is all.\n"
	"\n"
	"  -l, --list          list the rows\n"
	"  -g, --graphs DIR    also measure the .dag files in DIR\n"
	"  -o, --only PATTERN  run only the contenders that match, as 'dagring/*'\n"
	"  -n, --samples N     turns for each contender, from 1 to 99 (default: 3 to 7)\n"
	"      --json FILE     save the results\n"
	"      --svg FILE      draw the results\n"
	"      --compare FILE  show each figure's change from a saved result\n"
	"      --load FILE     take the results from a saved file, and measure nothing\n"
	"      --scratch DIR   where to put temporary files (default: $TMPDIR, else /var/tmp)\n"
	"      --strict        exit with 1 unless every target is met\n"
	"  -h, --help          show this text\n"
	"      --version       show the version\n"
	"\n"
	"Exit status: 0 success, 1 a contender failed its check, 2 bad usage or input.\n";

static struct {
	const char *graphs, *json, *svg, *compare, *load;
	bool strict;
} asked;

/* Kept here so that they are reachable for as long as the program lives. */
static json_t *results, *baseline;

static void list_rows(void)
{
	for (const struct row *row = first_row(); row; row = row->next)
		printf("%-16s %s\n", row->name, row->title);
}

static int parse_samples(const char *text)
{
	char *end;
	long samples = strtol(text, &end, 10);

	if (*end || samples < 1 || samples > MAX_SAMPLES)
		bench_fail("--samples takes a number from 1 to %d, not \"%s\"", MAX_SAMPLES, text);
	return (int)samples;
}

static void take_option(int letter)
{
	const char **texts[] = {
		['g'] = &asked.graphs,	  ['o'] = &settings.only, ['J'] = &asked.json,
		['S'] = &asked.svg,	  ['C'] = &asked.compare, ['L'] = &asked.load,
		['D'] = &settings.scratch
	};

	switch (letter) {
	case 'l':
		list_rows();
		exit(EXIT_SUCCESS);
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		printf("dagring-bench %s\n", dgr_version());
		exit(EXIT_SUCCESS);
	case '?':
		bench_fail("--help lists the options");
	case 'n':
		settings.samples = parse_samples(optarg);
		break;
	case 'T':
		asked.strict = true;
		break;
	default:
		*texts[letter] = optarg;
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const struct option options[] = {
		{ "list", no_argument, NULL, 'l' },
		{ "graphs", required_argument, NULL, 'g' },
		{ "only", required_argument, NULL, 'o' },
		{ "samples", required_argument, NULL, 'n' },
		{ "json", required_argument, NULL, 'J' },
		{ "svg", required_argument, NULL, 'S' },
		{ "compare", required_argument, NULL, 'C' },
		{ "load", required_argument, NULL, 'L' },
		{ "scratch", required_argument, NULL, 'D' },
		{ "strict", no_argument, NULL, 'T' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	const char *tmpdir = getenv("TMPDIR");
	int letter;

	/* /tmp is often in memory, where reads take another path and a sync costs nothing. */
	settings.scratch = tmpdir && *tmpdir	      ? tmpdir
			   : access("/var/tmp", W_OK) ? "/tmp"
						      : "/var/tmp";
	while ((letter = getopt_long(argc, argv, "lg:o:n:h", options, NULL)) != -1)
		take_option(letter);
	choose(argv + optind, argc - optind);
}

/* Find out before minutes of measuring, and without touching an earlier result. */
static void check_writable(const char *path)
{
	char folder[4096];

	if (!path || access(path, W_OK) == 0)
		return;
	snprintf(folder, sizeof(folder), "%s", path);
	if (errno != ENOENT || access(dirname(folder), W_OK) != 0)
		bench_fail("cannot write %s: %s", path, strerror(errno));
}

static void measure(void)
{
	int count = 0, done = 0;

	for (const struct row *row = first_row(); row; row = row->next)
		count += row_chosen(row->name);
	if (unmatched_pattern(false))
		bench_fail("no row matches \"%s\"; --list shows them", unmatched_pattern(false));
	if (asked.graphs)
		dag_load_folder(asked.graphs);
	/* Started by `make bench`, this must not pass make's job server on to a contender. */
	unsetenv("MAKEFLAGS");
	signal(SIGCHLD, SIG_DFL);

	results = results_begin();
	print_host(results);
	for (const struct row *row = first_row(); row; row = row->next) {
		if (!row_chosen(row->name))
			continue;
		uint64_t start_ns = now_ns();

		results_begin_row(row);
		row->run();
		printf("  (row %d of %d took %.1f s)\n", ++done, count,
		       (double)(now_ns() - start_ns) / DGR_SECOND);
	}
}

static void save(void)
{
	if (asked.json) {
		FILE *file = bench_create(asked.json);

		json_dumpf(results, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
		fputc('\n', file);
		bench_close(file);
	}
	if (asked.svg) {
		FILE *file = bench_create(asked.svg);

		write_chart(results, file);
		bench_close(file);
	}
}

int main(int argc, char **argv)
{
	parse_arguments(argc, argv);
	check_writable(asked.json);
	check_writable(asked.svg);
	if (asked.compare)
		print_against(baseline = results_load(asked.compare));
	if (asked.load) {
		results = results_load(asked.load);
		results_keep_chosen(results);
		print_host(results);
		print_results(results);
	} else {
		measure();
	}

	struct tally tally = print_summary(results);

	save();
	if (unmatched_pattern(true))
		bench_fail("no case matches \"%s\"", unmatched_pattern(true));
	if (settings.only && tally.contenders == 0)
		bench_fail("no contender matches \"%s\"", settings.only);
	return tally.failed || (asked.strict && (tally.missed || tally.unjudged));
}
