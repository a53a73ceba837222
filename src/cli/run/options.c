/* Reads the command line, and holds the help. */
#include "cli/run/options.h"

#include "cli/base/number.h"
#include "cli/base/spelling.h"
#include "cli/base/streams.h"
#include "cli/base/text.h"
#include "cli/plan/params.h"

#include <dagring.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char general_help[] =
	"Usage: dagring COMMAND [ARGUMENT...]\n"
	"\n"
	"Run a plan of commands in parallel, each as soon as what it needs is done.\n"
	"\n"
	"  run PLAN [ACTION...]     run the plan, or some actions and what they need\n"
	"  check PLAN               look for errors, and run nothing\n"
	"  list PLAN                show the actions and the parameters\n"
	"  graph PLAN [ACTION...]   print the plan for Graphviz\n"
	"  doctor                   say what this host allows\n"
	"\n"
	"  -h, --help               this text; after a command, that command's\n"
	"  -V, --version\n"
	"\n"
	"A plan is YAML or JSON, as dagring(1) describes:\n"
	"\n"
	"  actions:\n"
	"    build: {run: make}\n"
	"    test: {run: make check, require: build}\n";

static const char run_help[] =
	"Usage: dagring run [OPTION...] PLAN [ACTION...] [NAME=VALUE...]\n"
	"\n"
	"Run a plan, or its default. With ACTIONs, each a name or name/item, run those,\n"
	"what they require, and their cleanups. NAME=VALUE sets a parameter.\n"
	"\n"
	"  -j, --jobs N             commands at once (default: usable CPUs + 2)\n"
	"  -n, --dry-run            start nothing; show what would run\n"
	"  -q, --quiet              print only the commands' output and the summary\n"
	"      --only               leave out what the ACTIONs require\n"
	"      --stop-on-error      start nothing new after a failure\n"
	"      --timeout D          cancel the run after D, such as 90s or 1h30m\n"
	"      --orphan-timeout D   after a stop, wait only D for what still runs\n"
	"      --grace D            time between SIGTERM and SIGKILL (default: 2s)\n"
	"      --journal FILE       record progress, and continue an unfinished run\n"
	"      --journal-id TEXT    refuse to continue a run that had another id\n"
	"      --log-dir DIR        keep each action's output in a file, with times\n"
	"      --report FILE        write the outcome as JSON\n"
	"      --dot FILE           draw the run for Graphviz\n"
	"      --timeline FILE      write trace events, for Perfetto\n"
	"\n"
	"For one of the last three, FILE may be - for standard output.\n"
	"Exit status: 0 success, 1 failure, 2 bad usage, plan or journal, 124 timeout,\n"
	"128+N after signal N.\n";

static const struct {
	const char *name, *help;
} subcommands[SUBCOMMAND_COUNT] = {
	[SUBCOMMAND_RUN] = { "run", run_help },
	[SUBCOMMAND_CHECK] = { "check", "Usage: dagring check PLAN\n\n"
					"Look for errors in a plan and in those that it includes. "
					"Run nothing.\n"
					"Exit status: 0 if there are none, else 2.\n" },
	[SUBCOMMAND_LIST] = { "list",
			      "Usage: dagring list PLAN\n\n"
			      "Show a plan's actions with their summaries, and its parameters.\n" },
	[SUBCOMMAND_GRAPH] = { "graph",
			       "Usage: dagring graph [--only] PLAN [ACTION...]\n\n"
			       "Print a plan, or what a selection would run, for Graphviz:\n\n"
			       "  dagring graph plan.yaml | dot -Tsvg > plan.svg\n" },
	[SUBCOMMAND_DOCTOR] = { "doctor",
				"Usage: dagring doctor\n\n"
				"Say what this host allows, and how to cure what it does not.\n"
				"Exit status: 0 if plans can run here, else 1.\n" },
};

enum {
	ONLY = 256,
	STOP_ON_ERROR,
	TIMEOUT,
	ORPHAN_TIMEOUT,
	GRACE,
	JOURNAL,
	JOURNAL_ID,
	LOG_DIR,
	FIRST_ARTIFACT
};

/* The last two are for every subcommand, the one before for "graph" too, and the rest for "run". */
static const struct option all_options[] = {
	{ "jobs", required_argument, NULL, 'j' },
	{ "dry-run", no_argument, NULL, 'n' },
	{ "quiet", no_argument, NULL, 'q' },
	{ "stop-on-error", no_argument, NULL, STOP_ON_ERROR },
	{ "timeout", required_argument, NULL, TIMEOUT },
	{ "orphan-timeout", required_argument, NULL, ORPHAN_TIMEOUT },
	{ "grace", required_argument, NULL, GRACE },
	{ "journal", required_argument, NULL, JOURNAL },
	{ "journal-id", required_argument, NULL, JOURNAL_ID },
	{ "log-dir", required_argument, NULL, LOG_DIR },
	{ "report", required_argument, NULL, FIRST_ARTIFACT + ARTIFACT_REPORT },
	{ "dot", required_argument, NULL, FIRST_ARTIFACT + ARTIFACT_DOT },
	{ "timeline", required_argument, NULL, FIRST_ARTIFACT + ARTIFACT_TIMELINE },
	{ "only", no_argument, NULL, ONLY },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};
static const struct option *const common_options = &all_options[G_N_ELEMENTS(all_options) - 3];

static int print(const char *text)
{
	fputs(text, standard_output());
	return EXIT_SUCCESS;
}

static int print_version(void)
{
	fprintf(standard_output(), "dagring %s\n", dgr_version());
	return EXIT_SUCCESS;
}

static int refuse_option(const char *word, const struct option *known, const char *subcommand)
{
	g_autofree char *name = g_strndup(word, MIN(strcspn(word, "="), 100));
	struct guess guess = { .word = name + strspn(name, "-") };

	for (; known->name; known++)
		guess_consider(&guess, known->name);
	if (guess.best && strcmp(guess.best, guess.word) == 0 && strchr(word, '='))
		complain("%s takes no value", name);
	else if (guess.best)
		complain("unknown option '%s'; did you mean '--%s'?", name, guess.best);
	else
		complain("unknown option '%s'; see 'dagring %s --help'", name, subcommand);
	return EXIT_USAGE;
}

static bool take_duration(const char *option, uint64_t *out_ns, uint64_t least_ns)
{
	if (!parse_duration(optarg, out_ns)) {
		complain("--%s takes a duration such as " DURATION_EXAMPLES ", not '%s'", option,
			 optarg);
		return false;
	}
	*out_ns = MAX(*out_ns, least_ns);
	return true;
}

static bool take_option(int option, struct options *options)
{
	switch (option) {
	case 'j':
		if (parse_integer(optarg, 1, INT_MAX, &options->jobs))
			return true;
		complain("--jobs takes a whole number from 1, not '%s'", optarg);
		return false;
	case 'n':
		options->dry_run = true;
		break;
	case 'q':
		options->quiet = true;
		break;
	case ONLY:
		options->only = true;
		break;
	case STOP_ON_ERROR:
		options->stop_on_error = true;
		break;
	case TIMEOUT:
		return take_duration("timeout", &options->timeout_ns, 0);
	case ORPHAN_TIMEOUT:
		return take_duration("orphan-timeout", &options->orphan_timeout_ns, 0);
	case GRACE:
		/* To the library, 0 is the default. */
		return take_duration("grace", &options->grace_ns, 1);
	case JOURNAL:
		options->journal = optarg;
		break;
	case JOURNAL_ID:
		options->journal_id = optarg;
		break;
	case LOG_DIR:
		options->log_dir = optarg;
		break;
	default:
		options->artifacts[option - FIRST_ARTIFACT] = optarg;
	}
	return true;
}

/* Moves the plan to the front, past any NAME=value. Returns whether there is one. */
static bool find_plan(char **operands)
{
	size_t at = 0;

	while (operands[at] && is_assignment(operands[at]) && access(operands[at], F_OK) < 0)
		at++;

	char *plan = operands[at];

	if (plan) {
		memmove(operands + 1, operands, at * sizeof(*operands));
		operands[0] = plan;
	}
	return plan;
}

static int take_operands(char **operands, struct options *options)
{
	const char *name = subcommands[options->subcommand].name;
	bool has_plan = options->subcommand != SUBCOMMAND_DOCTOR;
	bool selects =
		options->subcommand == SUBCOMMAND_RUN || options->subcommand == SUBCOMMAND_GRAPH;

	if (has_plan && !find_plan(operands)) {
		complain("'%s' needs a plan file; see 'dagring %s --help'", name, name);
		return EXIT_USAGE;
	}
	options->plan = operands[0];
	options->words = operands + has_plan;
	for (char **word = options->words; *word && !selects; word++) {
		if (!has_plan || !is_assignment(*word)) {
			complain("unexpected argument '%s'; see 'dagring %s --help'", *word, name);
			return EXIT_USAGE;
		}
	}
	if (options->journal_id && !options->journal) {
		complain("--journal-id needs --journal");
		return EXIT_USAGE;
	}
	return OPTIONS_PROCEED;
}

static int parse_arguments(int argc, char **argv, struct options *options)
{
	bool run = options->subcommand == SUBCOMMAND_RUN;
	const struct option *known =
		run ? all_options : common_options - (options->subcommand == SUBCOMMAND_GRAPH);
	int option, before = optind;

	for (; (option = getopt_long(argc, argv, run ? ":hVj:nq" : ":hV", known, NULL)) != -1;
	     before = optind) {
		if (option == 'h')
			return print(subcommands[options->subcommand].help);
		if (option == 'V')
			return print_version();
		if (option == ':') {
			complain("%s needs a value", argv[optind - 1]);
			return EXIT_USAGE;
		}
		/* Where optind is now depends on the C library, so skip the operands again. */
		if (option == '?') {
			while (argv[before][0] != '-' || !argv[before][1])
				before++;
			return refuse_option(argv[before], known, argv[0]);
		}
		if (!take_option(option, options))
			return EXIT_USAGE;
	}
	return take_operands(argv + optind, options);
}

static int refuse_subcommand(const char *word)
{
	struct guess guess = { .word = word };

	for (size_t i = 0; i < SUBCOMMAND_COUNT; i++)
		guess_consider(&guess, subcommands[i].name);
	if (guess.best)
		complain("unknown command '%s'; did you mean '%s'?", word, guess.best);
	else if (word[0] == '-' || is_assignment(word)) /* whose value may be a secret */
		complain("the command comes first, before '%.*s'; see 'dagring --help'",
			 (int)strcspn(word, "="), word);
	else if (strchr(word, '.'))
		complain("unknown command '%s'; did you mean 'dagring run %s'?", word, word);
	else
		complain("unknown command '%s'; see 'dagring --help'", word);
	return EXIT_USAGE;
}

int options_parse(int argc, char **argv, struct options *options)
{
	*options = (struct options){ 0 };
	if (argc < 2) {
		fputs(general_help, standard_error());
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
		return print_version();

	bool help =
		!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");

	if (help && argc == 2)
		return print(general_help);
	for (; options->subcommand < SUBCOMMAND_COUNT; options->subcommand++)
		if (strcmp(argv[1 + help], subcommands[options->subcommand].name) == 0)
			return help ? print(subcommands[options->subcommand].help)
				    : parse_arguments(argc - 1, argv + 1, options);
	return refuse_subcommand(argv[1 + help]);
}
