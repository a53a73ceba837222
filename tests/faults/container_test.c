/* Living within a container's limits: CPU mask and quota, seccomp, locked memory, open files. */
#include "support/seccomp.h"
#include "support/test.h"
#include "support/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

static cpu_set_t mask_of(pid_t thread)
{
	cpu_set_t mask;

	assert_ok(sched_getaffinity(thread, sizeof(mask), &mask));
	return mask;
}

static int last_cpu(void)
{
	cpu_set_t mask = mask_of(0);
	int cpu = CPU_SETSIZE - 1;

	while (!CPU_ISSET(cpu, &mask))
		cpu--;
	return cpu;
}

static cpu_set_t only(int cpu)
{
	cpu_set_t mask;

	CPU_ZERO(&mask);
	CPU_SET(cpu, &mask);
	return mask;
}

/* With one CPU, a pin and a narrow mask look like none. */
static cpu_set_t need_two_cpus(void)
{
	cpu_set_t mask = mask_of(0);

	if (CPU_COUNT(&mask) < 2)
		skip_because("it needs two CPUs");
	return mask;
}

static struct dgr_executor *new_executor(const struct dgr_executor_opts *opts)
{
	struct dgr_executor *executor = NULL;

	assert_ok(dgr_executor_new(opts, &executor));
	return executor;
}

static void assert_masks(int (*list)(pid_t *threads), const cpu_set_t *want)
{
	pid_t threads[MAX_LISTED];
	int count = list(threads);

	assert_true(count > 0);
	for (int i = 0; i < count; i++) {
		cpu_set_t mask = mask_of(threads[i]);

		assert_true(CPU_EQUAL(&mask, want));
	}
}

static int64_t stat_on_a_helper(struct dgr_task *task, void *arg)
{
	static struct statx status;

	(void)arg;
	io_uring_prep_statx(dgr_task_sqe(task), AT_FDCWD, "/", 0, STATX_TYPE, &status);
	return DGR_PENDING;
}

static int use_a_narrow_mask(void *arg)
{
	cpu_set_t narrow = only(last_cpu());

	(void)arg;
	assert_ok(sched_setaffinity(0, sizeof(narrow), &narrow));
	assert_int_equal(dgr_usable_cpus(), 1);
	assert_int_equal(counters_of(new_executor(NULL)).workers, 1);
	assert_ok(run_action(new_executor(OPTS(executor, .workers = 3)), stat_on_a_helper, NULL));
	assert_masks(list_library_threads, &narrow);
	assert_masks(list_io_threads, &narrow);
	return 0;
}

static void test_narrow_mask_is_honoured(void **state)
{
	(void)state;
	need_two_cpus();
	assert_ok(in_child(use_a_narrow_mask, NULL));
}

static int cover_the_mask(void *whole)
{
	cpu_set_t covered, own = mask_of(0);
	pid_t threads[MAX_LISTED];

	new_executor(OPTS(executor, .workers = CPU_COUNT(&own)));
	assert_int_equal(list_library_threads(threads), CPU_COUNT(&own));
	CPU_ZERO(&covered);
	for (int i = 0; i < CPU_COUNT(&own); i++) {
		cpu_set_t mask = mask_of(threads[i]);

		assert_int_equal(CPU_COUNT(&mask), 1);
		CPU_OR(&covered, &covered, &mask);
	}
	own = mask_of(0);
	return !CPU_EQUAL(&covered, &own) || !CPU_EQUAL(&own, (cpu_set_t *)whole);
}

static int cover_part_of_the_mask(void *whole)
{
	new_executor(OPTS(executor, .workers = 1));
	assert_masks(list_library_threads, whole);
	return 0;
}

static void test_workers_are_pinned_only_if_they_cover_the_mask(void **state)
{
	cpu_set_t whole = need_two_cpus();

	(void)state;
	assert_ok(in_child(cover_the_mask, &whole));
	assert_ok(in_child(cover_part_of_the_mask, &whole));
}

static int64_t get_mask(struct dgr_task *task, void *mask)
{
	(void)task;
	return sched_getaffinity(0, sizeof(cpu_set_t), mask);
}

static int64_t get_mask_aside(struct dgr_task *task, void *mask)
{
	return dgr_task_blocking(task, get_mask, mask);
}

static int pin_to_a_listed_cpu(void *whole)
{
	int cpu = last_cpu();
	cpu_set_t pin = only(cpu), aside;
	struct dgr_executor *executor =
		new_executor(OPTS(executor, .cpus = (int[]){ cpu, cpu }, .cpu_count = 2));

	assert_int_equal(counters_of(executor).workers, 2);
	assert_masks(list_library_threads, &pin);
	assert_ok(run_action(executor, get_mask_aside, &aside));
	return !CPU_EQUAL(&aside, (cpu_set_t *)whole);
}

static void test_side_pool_is_not_pinned_with_the_workers(void **state)
{
	cpu_set_t whole = need_two_cpus();

	(void)state;
	assert_ok(in_child(pin_to_a_listed_cpu, &whole));
}

static int be_refused_a_pin(void *arg)
{
	(void)arg;
	filter_system_calls((int[]){ SYS_sched_setaffinity }, 1, SECCOMP_RET_ERRNO | EPERM,
			    SECCOMP_RET_ALLOW);
	return (int)run_action(
		new_executor(OPTS(executor, .cpus = (int[]){ last_cpu() }, .cpu_count = 1)),
		ring_nop, NULL);
}

static void test_refused_pin_is_not_fatal(void **state)
{
	(void)state;
	assert_ok(in_child(be_refused_a_pin, NULL));
}

static bool write_setting(const char *group, const char *name, const char *value)
{
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "%s/%s", group, name);
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	bool written = fd >= 0 && write(fd, value, strlen(value)) > 0;

	if (fd >= 0)
		close(fd);
	return written;
}

/* Make a child of this process's own cgroup, of either version, that has half a CPU. */
static bool make_limited_group(char group[static PATH_MAX])
{
	FILE *file = fopen("/proc/self/cgroup", "re");
	char line[1024], own[1024];
	bool made = false;

	while (file && !made && fgets(line, sizeof(line), file)) {
		bool unified = sscanf(line, "0::%1023s", own) == 1;

		if (!unified && sscanf(line, "%*d:cpu:%1023s", own) != 1 &&
		    sscanf(line, "%*d:cpu,cpuacct:%1023s", own) != 1)
			continue;
		snprintf(group, PATH_MAX, "/sys/fs/cgroup%s%s/dagring-test-%d",
			 unified ? "" : "/cpu", own, getpid());
		if (mkdir(group, 0755))
			continue;
		made = write_setting(group, unified ? "cpu.max" : "cpu.cfs_quota_us", "50000");
		if (!made)
			assert_ok(rmdir(group));
	}
	if (file)
		fclose(file);
	return made;
}

#define CANNOT_JOIN 77

static int live_in_group(void *group)
{
	if (!write_setting(group, "cgroup.procs", "0"))
		return CANNOT_JOIN;
	assert_int_equal(dgr_usable_cpus(), 1);
	struct dgr_executor *executor = new_executor(NULL);

	assert_int_equal(counters_of(executor).workers, 1);
	dgr_executor_free(executor);
	return 0;
}

static void test_quota_is_honoured(void **state)
{
	char group[PATH_MAX], inner[PATH_MAX + 8];

	(void)state;
	if (dgr_usable_cpus() < 2 || !make_limited_group(group))
		skip_because("it needs two CPUs, and the right to make a cgroup");
	int status = in_child(live_in_group, group);

	/* A quota on an ancestor counts too. */
	snprintf(inner, sizeof(inner), "%s/inner", group);
	if (status == 0 && mkdir(inner, 0755) == 0) {
		status = in_child(live_in_group, inner);
		assert_ok(rmdir(inner));
	}
	assert_ok(rmdir(group));
	if (status == CANNOT_JOIN)
		skip_because("it needs the right to join a cgroup");
	assert_ok(status);
}

/* Creation fails with @err, says @cure, and leaves nothing behind. */
static void assert_refused(struct dgr_executor_opts *opts, int err, const char *cure)
{
	struct dgr_executor *executor = NULL;
	struct dgr_error error = { "" };
	int descriptors = count_descriptors();

	opts->error = &error;
	assert_int_equal(dgr_executor_new(opts, &executor), err);
	opts->error = NULL;
	if (!strstr(error.text, cure))
		fail_msg("\"%s\" does not mention %s", error.text, cure);
	assert_int_equal(count_descriptors(), descriptors);
	pump_until(NULL, list_library_threads(NULL) == 0);
}

struct denial {
	int call, error;
};

static int be_denied(void *arg)
{
	const struct denial *denial = arg;
	struct dgr_executor *executor = NULL;

	assert_ok(setenv("DAGRING_BACKEND", "io_uring", 1));
	filter_system_calls(&denial->call, 1, SECCOMP_RET_ERRNO | denial->error, SECCOMP_RET_ALLOW);
	assert_refused(OPTS(executor, .workers = 2), -denial->error, "seccomp");
	if (dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor) < 0)
		assert_refused(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), -denial->error,
			       "seccomp");
	else /* its ring is first entered by whichever thread comes to own it */
		assert_int_equal(run_action(executor, ring_nop, NULL), -denial->error);
	return 0;
}

static void test_seccomp_denial_names_the_cure(void **state)
{
	struct denial denials[] = {
		{ SYS_io_uring_setup, EPERM },
		{ SYS_io_uring_setup, ENOSYS },
		{ SYS_io_uring_register, EPERM },
		{ SYS_io_uring_enter, EPERM },
	};

	(void)state;
	need_io_uring();
	for (size_t i = 0; i < ARRAY_SIZE(denials); i++)
		assert_ok(in_child(be_denied, &denials[i]));
}

static int lack_locked_memory(void *arg)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct no_capabilities[2] = { 0 };
	struct iovec buffer = { NULL, 1 << 20 };

	(void)arg;
	buffer.iov_base = mmap(NULL, buffer.iov_len, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ok(syscall(SYS_capset, &header, no_capabilities));
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, 0 }));
	assert_refused(OPTS(executor, .buffers = &buffer, .buffer_count = 1), -ENOMEM, "ulimit -l");
	return 0;
}

static void test_lack_of_locked_memory_names_the_cure(void **state)
{
	(void)state;
	need_io_uring();
	assert_ok(in_child(lack_locked_memory, NULL));
}

static int lack_descriptors(void *arg)
{
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .workers = 32 };

	(void)arg;
	for (rlim_t most = 24; most > 20; most--) { /* each of a worker's runs out in turn */
		assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }));
		assert_refused(&opts, -EMFILE, "open files");
	}
	return 0;
}

static void test_lack_of_descriptors_names_the_cause(void **state)
{
	(void)state;
	assert_ok(in_child(lack_descriptors, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_narrow_mask_is_honoured),
		GUARDED(test_workers_are_pinned_only_if_they_cover_the_mask),
		GUARDED(test_side_pool_is_not_pinned_with_the_workers),
		GUARDED(test_refused_pin_is_not_fatal),
		GUARDED(test_quota_is_honoured),
		GUARDED(test_seccomp_denial_names_the_cure),
		GUARDED(test_lack_of_locked_memory_names_the_cure),
		GUARDED(test_lack_of_descriptors_names_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
