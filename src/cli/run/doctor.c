/* Finds out what the host allows by trying it, where that is harmless, and otherwise by asking. */
#include "cli/run/doctor.h"

#include "cli/base/common.h"
#include "cli/base/streams.h"
#include "cli/base/text.h"

#include <dagring.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LOW_LOCKED_MEMORY MIB
#define LOW_DESCRIPTORS 256
#define MOST_CPUS 8192

enum health { FINE, LIMITED, BROKEN };

/* Prints a finding, with its cure unless all is fine. Returns whether plans can still run. */
PRINTF_LIKE(4)
static bool report(const char *topic, enum health health, const char *cure, const char *format, ...)
{
	static const char *const marks[] = {
		[FINE] = "ok", [LIMITED] = "limited", [BROKEN] = "BROKEN"
	};
	FILE *out = standard_output();
	va_list arguments;

	fprintf(out, "%-8s %-14s ", marks[health], topic);
	va_start(arguments, format);
	vfprintf(out, format, arguments);
	va_end(arguments);
	fputc('\n', out);
	if (health != FINE && cure)
		fprintf(out, "%-23s cure: %s\n", "", cure);
	return health != BROKEN;
}

static void check_kernel(void)
{
	struct utsname host = { 0 };

	uname(&host);
	report("kernel", strverscmp(host.release, "6.1") >= 0 ? FINE : LIMITED,
	       "use Linux 6.1 or later", "%s %s on %s", host.sysname, host.release, host.machine);
}

static bool has_ring(const struct dgr_executor *executor)
{
	return executor && strcmp(dgr_executor_backend(executor), "io_uring") == 0;
}

/* The library's refusal names its own cause and cure. Returns NULL after one. */
static struct dgr_executor *check_executor(void)
{
	struct dgr_error error = { "" };
	struct dgr_executor_opts opts = { .sz = sizeof(opts),
					  .flags = DGR_EXECUTOR_EMBEDDED,
					  .error = &error };
	struct dgr_executor *executor = NULL;
	int err = dgr_executor_new(&opts, &executor);

	if (err < 0)
		report("io_uring", BROKEN, NULL, "%s", error.text);
	else if (has_ring(executor))
		report("io_uring", FINE, NULL, "an executor starts");
	else
		report("io_uring", LIMITED, NULL, "epoll is used in its place: %s",
		       dgr_executor_backend_reason(executor));
	return executor;
}

static void check_ring_features(void)
{
	static const struct {
		unsigned int setup, feature;
		const char *name;
	} wanted[] = {
		{ 0, IORING_FEAT_NODROP, "no dropped completions" },
		{ 0, IORING_FEAT_FAST_POLL, "fast poll" },
		{ IORING_SETUP_SINGLE_ISSUER, 0, "single issuer" },
		{ IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN, 0,
		  "deferred task work" },
	};
	LOCAL_STRING(list);
	enum health health = FINE;

	for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
		struct io_uring_params params = { .flags = wanted[i].setup };
		struct io_uring ring;
		bool made = io_uring_queue_init_params(1, &ring, &params) == 0;
		bool present = made && (params.features & wanted[i].feature) == wanted[i].feature;

		if (made)
			io_uring_queue_exit(&ring);
		if (!present)
			health = LIMITED;
		g_string_append_printf(list, "%s%s%s", i ? ", " : "", present ? "" : "LACKS ",
				       wanted[i].name);
	}
	report("ring features", health, "use Linux 6.1 or later", "%s", list->str);
}

struct trial {
	struct dgr_exit exit;
	struct dgr_error error;
	struct dgr_capture output;
};

static int64_t start_trial(struct dgr_task *task, void *arg)
{
	struct trial *trial = arg;
	struct dgr_process_opts opts = { .sz = sizeof(opts),
					 .argv = (const char *[]){ "/bin/sh", "-ec", "echo", NULL },
					 .dir = "/",
					 .flags =
						 DGR_PROCESS_NO_TERMINAL | DGR_PROCESS_MERGE_OUTPUT,
					 .capture_stdout = &trial->output,
					 .exit = &trial->exit,
					 .error = &trial->error };

	return dgr_task_process(task, &opts);
}

/* Runs a command in the way that a plan does. */
static bool check_processes(struct dgr_executor *executor)
{
	struct trial trial = { 0 };
	struct dgr_graph *graph = NULL;
	struct dgr_run *run = NULL;

	/* As in a run: were it ignored, the exit code would be lost. */
	signal(SIGCHLD, SIG_DFL);

	int err = dgr_graph_new(&graph)
			  ?: dgr_graph_add(graph, NULL, start_trial, &trial)
			  ?: dgr_graph_seal(graph)
			  ?: dgr_run_start(executor, graph, NULL, &run) ?: dgr_run_wait(run);
	const char *why = *trial.error.text ? trial.error.text : dgr_strerror(err);

	dgr_run_free(run);
	dgr_graph_free(graph);
	if (!err)
		return report("processes", FINE, NULL, "a command runs under /bin/sh");
	if (trial.exit.failed_step == DGR_SPAWN_PROGRAM && access("/bin/sh", X_OK) < 0)
		return report("processes", LIMITED, "install a shell, or give each 'run' as a list",
			      "%s", why);
	return report("processes", BROKEN,
		      "allow clone, setsid and waitid in the seccomp profile, and raise ulimit -u",
		      "%s", why);
}

static void check_cpus(void)
{
	cpu_set_t mask[MOST_CPUS / CPU_SETSIZE] = { 0 };
	int usable = dgr_usable_cpus();
	long online = sysconf(_SC_NPROCESSORS_ONLN);

	sched_getaffinity(0, sizeof(mask), mask);

	int allowed = CPU_COUNT_S(sizeof(mask), mask);
	bool quota = usable < allowed;

	report("CPUs", usable < online ? LIMITED : FINE,
	       quota ? "for more, raise the cgroup's cpu.max (docker --cpus, systemd CPUQuota=)"
		     : "for more, widen the affinity mask (taskset, docker --cpuset-cpus)",
	       "%d usable: %ld online, %d in the affinity mask, %s", usable, online, allowed,
	       quota ? "and a quota that allows fewer" : "no tighter quota");
}

static void check_limit(const char *topic, __rlimit_resource_t resource, rlim_t low, rlim_t unit,
			const char *unit_name, const char *cure)
{
	struct rlimit limit = { 0 };

	getrlimit(resource, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		report(topic, FINE, NULL, "no limit");
	else
		report(topic, limit.rlim_cur < low ? LIMITED : FINE, cure, "up to %llu%s",
		       (unsigned long long)(limit.rlim_cur / unit), unit_name);
}

static void check_tracing(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	if (!(sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective & CAP_TO_MASK(CAP_SYS_ADMIN)))
		report("tracing", LIMITED, "run dagring-trace as root; plans need no rights",
		       "attaching probes needs CAP_SYS_ADMIN, which this process lacks");
	else if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		report("tracing", LIMITED,
		       "mount /sys, and use a kernel with CONFIG_DEBUG_INFO_BTF",
		       "the kernel's type information cannot be read");
	else
		report("tracing", FINE, NULL,
		       "CAP_SYS_ADMIN and the kernel's type information are there");
}

int doctor(void)
{
	check_kernel();

	struct dgr_executor *executor = check_executor();

	if (has_ring(executor))
		check_ring_features();

	bool usable = executor && check_processes(executor);

	dgr_executor_free(executor);
	check_cpus();
	check_limit("locked memory", RLIMIT_MEMLOCK, LOW_LOCKED_MEMORY, 1024, " KiB",
		    "raise it for rings and fixed buffers (ulimit -l, systemd LimitMEMLOCK=)");
	check_limit("descriptors", RLIMIT_NOFILE, LOW_DESCRIPTORS, 1, "",
		    "raise it, or commands take turns (ulimit -n, systemd LimitNOFILE=)");
	check_tracing();
	fprintf(standard_output(), "\nPlans %s run here.\n", usable ? "can" : "cannot");
	return usable ? EXIT_SUCCESS : EXIT_FAILURE;
}
