/* Reads the command line. What it returns is in range. */
#include "options.h"

#include <dagring/base.h>
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/base/number.h"

#define EXIT_USAGE 2
#define MAX_SLOWEST 1000
#define MAX_MEMORY_MIB 2048

static const char usage[] =
	"Usage: dagring-trace -p PID [OPTION]...\n"
	"Show where the time of each dagring action goes in a running process, or what is stuck.\n"
	"\n"
	"  -p, --pid PID            the process to trace\n"
	"      --stuck D            list the tasks in flight for longer than D, and exit\n"
	"  -d, --duration D         stop after D, such as 500ms, 10s or 5m (default: at Ctrl-C)\n"
	"  -i, --interval D         report every D, each time on that interval alone\n"
	"  -a, --action GRAPH/NAME  look at this action alone, and draw its histograms\n"
	"  -s, --slowest N          list the N slowest tasks, each with its own breakdown\n"
	"      --json               print JSON in place of tables\n"
	"      --timeline FILE      write every task as a trace event, for Perfetto\n"
	"      --openmetrics FILE   keep FILE up to date with Prometheus text\n"
	"      --memory MIB         kernel memory for the figures (default: 64)\n"
	"      --wait               wait for the process to load the library\n"
	"  -v, --verbose            show libbpf's messages\n"
	"  -h, --help               show this text\n"
	"      --version            show the version\n";

static uint32_t count_of(const char *option, const char *text, int most)
{
	int count;

	if (!parse_integer(text, 1, most, &count))
		errx(EXIT_USAGE, "%s takes a whole number from 1 to %d, not '%s'", option, most,
		     text);
	return (uint32_t)count;
}

static uint64_t duration_of(const char *option, const char *text, uint64_t least_ns)
{
	uint64_t ns;

	if (!parse_duration(text, &ns) || ns < least_ns)
		errx(EXIT_USAGE, "%s takes a time%s, such as 500ms, 10s or 5m, not '%s'", option,
		     least_ns ? " from 1ms" : "", text);
	return ns;
}

enum { JSON = 256, STUCK, TIMELINE, OPENMETRICS, MEMORY, WAIT, VERSION };

static void set_option(struct options *options, int option, const char *value)
{
	switch (option) {
	case 'p':
		options->pid = (pid_t)count_of("--pid", value, INT32_MAX);
		break;
	case 'd':
		options->duration_ns = duration_of("--duration", value, DGR_MS);
		break;
	case 'i':
		options->interval_ns = duration_of("--interval", value, DGR_MS);
		break;
	case 'a':
		options->action = value;
		break;
	case 's':
		options->slowest = count_of("--slowest", value, MAX_SLOWEST);
		break;
	case JSON:
		options->json = true;
		break;
	case STUCK:
		options->stuck = true;
		options->stuck_ns = duration_of("--stuck", value, 0);
		break;
	case TIMELINE:
		options->timeline = value;
		break;
	case OPENMETRICS:
		options->openmetrics = value;
		break;
	case MEMORY:
		options->memory_mib = count_of("--memory", value, MAX_MEMORY_MIB);
		break;
	case WAIT:
		options->wait = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case VERSION:
		puts("dagring-trace " DGR_VERSION);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_USAGE, "see dagring-trace --help");
	}
}

struct options options_parse(int argc, char **argv)
{
	static const struct option known[] = {
		{ "pid", required_argument, NULL, 'p' },
		{ "duration", required_argument, NULL, 'd' },
		{ "interval", required_argument, NULL, 'i' },
		{ "action", required_argument, NULL, 'a' },
		{ "slowest", required_argument, NULL, 's' },
		{ "json", no_argument, NULL, JSON },
		{ "stuck", required_argument, NULL, STUCK },
		{ "timeline", required_argument, NULL, TIMELINE },
		{ "openmetrics", required_argument, NULL, OPENMETRICS },
		{ "memory", required_argument, NULL, MEMORY },
		{ "wait", no_argument, NULL, WAIT },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, VERSION },
		{ 0 },
	};
	struct options options = { .memory_mib = 64 };
	int option;

	while ((option = getopt_long(argc, argv, "p:d:i:a:s:vh", known, NULL)) != -1)
		set_option(&options, option, optarg);
	if (optind < argc)
		errx(EXIT_USAGE, "unexpected argument '%s'; name the process with -p PID",
		     argv[optind]);
	if (!options.pid)
		errx(EXIT_USAGE, "name the process to trace with -p PID; see dagring-trace --help");
	if (options.stuck && (options.duration_ns || options.interval_ns || options.slowest ||
			      options.timeline || options.openmetrics || options.wait))
		errx(EXIT_USAGE,
		     "--stuck lists tasks once, and goes only with --action and --json");
	if (options.openmetrics && fnmatch("*.prom", options.openmetrics, 0))
		warnx("node_exporter will ignore %s, as it reads only names that end in .prom",
		      options.openmetrics);
	return options;
}
