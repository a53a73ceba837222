/* Every step waits for the other process's word, so nothing here depends on speed. */
#include "rig.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void spawn(struct child *child, const char *const *argv, void (*prepare)(void))
{
	int in[2], out[2], err[2];

	assert_ok(pipe2(in, O_CLOEXEC) | pipe2(out, O_CLOEXEC) | pipe2(err, O_CLOEXEC));
	child->pid = fork();
	assert_true(child->pid >= 0);
	if (!child->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		dup2(err[1], STDERR_FILENO);
		if (prepare)
			prepare();
		execvp(argv[0], (char *const *)argv);
		perror(argv[0]);
		_exit(127);
	}
	child->in = fdopen(in[1], "w");
	child->out = fdopen(out[0], "r");
	child->err = fdopen(err[0], "r");
	assert_ok(close(in[0]) | close(out[1]) | close(err[1]));
}

/* Return: the exit status, or 128 plus the signal. */
static int reap(struct child *child, int signal)
{
	int status;

	if (!child->pid)
		return 0;
	kill(child->pid, signal);
	fclose(child->in);
	assert_int_equal(waitpid(child->pid, &status, 0), child->pid);
	fclose(child->out);
	fclose(child->err);
	child->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int rig_setup(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	guard_against_hangs();
	rig->folder = temp_folder_new();
	*state = rig;
	return chdir(rig->folder);
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;

	reap(&rig->tracer, SIGKILL);
	reap(&rig->subject, SIGKILL);
	temp_folder_free(rig->folder);
	json_decref(rig->json);
	free(rig->output);
	free(rig);
	return chdir("/");
}

void require_rights(void)
{
	/* Only the first user namespace maps every id, and only there do capabilities count. */
	FILE *map = fopen("/proc/self/uid_map", "r");
	char *ids = map ? read_rest(map) : NULL;
	bool is_first = !ids || strstr(ids, "4294967295");

	free(ids);
	if (map)
		fclose(map);
	if (is_first && thread_status(getpid(), "CapEff", 16) >> CAP_SYS_ADMIN & 1 &&
	    !access("/sys/kernel/btf/vmlinux", R_OK) && !access(TRACER, X_OK))
		return;
	skip_because("tracing needs dagring-trace, CAP_SYS_ADMIN and a kernel with BTF");
}

char *read_rest(FILE *file)
{
	char *text = NULL;
	size_t size;

	assert_non_null(file);
	if (getdelim(&text, &size, '\0', file) >= 0)
		return text;
	free(text);
	return strdup("");
}

void assert_mentions(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("no \"%s\" in:\n%s", part, text);
}

static void read_answer(struct rig *rig, char *line, int size)
{
	if (!fgets(line, size, rig->subject.out)) {
		free(rig->output);
		rig->output = read_rest(rig->subject.err);
		fail_msg("the subject ended: %s", rig->output);
	}
	line[strcspn(line, "\n")] = '\0';
}

void read_subject_id(struct rig *rig)
{
	read_answer(rig, rig->subject_id, sizeof(rig->subject_id));
	rig->subject_pid = atoi(rig->subject_id);
}

void start_subject(struct rig *rig, const char *const *argv)
{
	spawn(&rig->subject, argv, NULL);
	read_subject_id(rig);
}

void play(struct rig *rig, const char *scene)
{
	char line[64];

	dprintf(fileno(rig->subject.in), "%s\n", scene);
	read_answer(rig, line, sizeof(line));
	assert_int_equal(sscanf(line, "%d %d", &rig->ran, &rig->failed), 2);
}

void stop_subject(struct rig *rig)
{
	assert_int_equal(reap(&rig->subject, 0), 0);
}

void start_other_tracer(struct rig *rig, const char *const *argv)
{
	rig->messages[0] = '\0';
	spawn(&rig->tracer, argv, rig->prepare_tracer);
}

void start_tracer(struct rig *rig, const char *const *options)
{
	const char *argv[16] = { TRACER, "-p", rig->subject_id };

	for (int i = rig->subject_pid ? 3 : 1; (argv[i] = *options); i++)
		options++;
	start_other_tracer(rig, argv);
}

static bool read_message(struct rig *rig)
{
	size_t used = strlen(rig->messages);

	assert_true(used < sizeof(rig->messages) - 1);
	return fgets(rig->messages + used, (int)(sizeof(rig->messages) - used), rig->tracer.err);
}

void await_message(struct rig *rig, const char *text)
{
	while (!strstr(rig->messages, text) && read_message(rig))
		continue;
	assert_mentions(rig->messages, text);
}

void attach(struct rig *rig, const char *const *options)
{
	require_rights();
	if (!rig->subject_pid)
		start_subject(rig, WORDS(SUBJECTS "subject"));
	start_tracer(rig, options);
	await_message(rig, "tracing process");
}

int finish_tracer(struct rig *rig, int signal)
{
	assert_ok(kill(rig->tracer.pid, signal));
	free(rig->output);
	json_decref(rig->json);
	rig->output = read_rest(rig->tracer.out);
	rig->json = json_loads(rig->output, 0, NULL);
	while (read_message(rig))
		continue;
	return rig->status = reap(&rig->tracer, 0);
}

void detach(struct rig *rig)
{
	if (finish_tracer(rig, SIGINT))
		fail_msg("the tracer exited with %d: %s", rig->status, rig->messages);
}

void trace_scene(struct rig *rig, const char *scene, const char *const *options)
{
	attach(rig, options);
	play(rig, scene);
	detach(rig);
}

json_t *entry_of(const struct rig *rig, const char *list, const char *graph, const char *name)
{
	json_t *entry;
	size_t i;

	json_array_foreach(json_object_get(rig->json, list), i, entry)
	{
		if (!strcmp(json_string_value(json_object_get(entry, "graph")), graph) &&
		    (!name || !strcmp(json_string_value(json_object_get(entry, "name")), name)))
			return entry;
	}
	fail_msg("no %s/%s among the %s of:\n%s", graph, name ?: "", list, rig->output);
	return NULL;
}

const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

int64_t number(const json_t *object, const char *key)
{
	if (!json_is_integer(json_object_get(object, key)))
		fail_msg("no number \"%s\" in %s", key, json_dumps(object, 0));
	return json_integer_value(json_object_get(object, key));
}

int64_t figure(const json_t *entry, const char *part, const char *key)
{
	return number(json_object_get(entry, part), key);
}

void assert_planted(const struct rig *rig, const char *scene, const char *part)
{
	/* A thread's CPU clock and the scheduler's tracepoint disagree a little at each switch. */
	const int64_t least_ns = DELAY_NS * 9 / 10;
	json_t *victim = entry_of(rig, "actions", scene, "victim");

	assert_int_equal(number(victim, "count"), rig->ran);
	if (figure(victim, part, "p99") < least_ns ||
	    figure(victim, part, "sum") < ROUNDS * least_ns)
		fail_msg("the delay is not in %s: %s", part, json_dumps(victim, 0));
}
