/* Servers, the tracer and wrk, as children whose output is read. */
#include "piped.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void piped_start(struct piped *program, const char *const argv[])
{
	int ends[2];

	must_sys(pipe2(ends, O_CLOEXEC));
	*program = (struct piped){ program_start(argv, ends[1]), fdopen(ends[0], "r") };
	close(ends[1]);
}

const char *piped_read_past(struct piped *program, const char *text)
{
	while (fgets(program->line, sizeof(program->line), program->output)) {
		const char *found = strstr(program->line, text);

		program->line[strcspn(program->line, "\n")] = '\0';
		if (found)
			return found + strlen(text);
	}
	return NULL;
}

void piped_finish(struct piped *program, int signal, const char *name)
{
	kill(program->pid, signal);
	program_finish(program->pid, name);
	fclose(program->output);
}

const char *piped_start_server(struct piped *server, const char *const argv[])
{
	const char *address;

	piped_start(server, argv);
	address = piped_read_past(server, "listening on ");
	if (!address)
		bench_fail("%s: %s", argv[0], server->line);
	return address;
}

static void record_percentile(struct piped *wrk, const char *label, enum metric metric)
{
	const char *text = piped_read_past(wrk, label);
	char *unit;

	if (!text)
		bench_fail("wrk: %s", wrk->line);

	double value = strtod(text, &unit);

	trial_record(metric, value * (*unit == 'u' ? 1e3 : *unit == 'm' ? 1e6 : 1e9));
}

double run_wrk(const char *address, int connections)
{
	char url[300], option[16];
	struct piped wrk;

	snprintf(url, sizeof(url), "http://%s/", address);
	snprintf(option, sizeof(option), "-c%d", connections);
	piped_start(&wrk, (const char *[]){ "wrk", "-t1", option, "-d1s", "--latency", url, NULL });
	record_percentile(&wrk, "  50%", METRIC_P50);
	record_percentile(&wrk, "  99%", METRIC_P99);
	piped_read_past(&wrk, "requests in");

	double requests = strtod(wrk.line, NULL);
	/* Before this line wrk lists errors, if there were any. */
	const char *rate = piped_read_past(&wrk, "");

	if (!rate || !strstr(rate, "Requests/sec:"))
		bench_fail("wrk: %s", wrk.line);
	trial_record(METRIC_TIME, 1e9 / strtod(strchr(rate, ':') + 1, NULL));
	piped_finish(&wrk, 0, "wrk");
	return requests;
}
