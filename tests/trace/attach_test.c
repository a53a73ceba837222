/* Finding the probes wherever the library is, and saying why when that cannot be done. */
#include "rig.h"

#include <elf.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define LOADER SUBJECTS "loader"

static void assert_traceable(struct rig *rig)
{
	trace_scene(rig, "blocked", WORDS("--json"));
	assert_planted(rig, "blocked", "blocked_ns");
}

static void assert_refused(struct rig *rig, int status, const char *cure)
{
	assert_int_equal(finish_tracer(rig, 0), status);
	assert_mentions(rig->messages, cure);
	assert_string_equal(rig->output, "");
}

/* The subject as a shared object, and beside it a stripped libdagring, both in this folder. */
static void copy_shared_subject(void)
{
	assert_ok(system("cp '" SUBJECTS "subject.so' . && "
			 "cp '" SUBJECTS "libdagring.stripped' libdagring.so.0"));
}

/* The kernel maps this page for a probe that it enters by a system call. */
static bool has_trampoline(const struct rig *rig)
{
	char command[64];

	snprintf(command, sizeof(command), "grep -q uprobes-tramp /proc/%d/maps", rig->subject_pid);
	return !system(command);
}

static bool kernel_makes_trampolines(void)
{
#ifdef __x86_64__
	const long uprobe = 336;

	return syscall(uprobe) < 0 && errno == EPROTO;
#else
	return false;
#endif
}

static void attach_in_mid_run(struct rig *rig, const char *subject)
{
	start_subject(rig, WORDS(subject));
	play(rig, "midway");
	trace_scene(rig, "go", WORDS("--json"));
	assert_planted(rig, "midway", "blocked_ns");
	assert_int_equal(has_trampoline(rig), kernel_makes_trampolines());
}

static void test_gcc_probes_attach_in_mid_run(void **state)
{
	attach_in_mid_run(*state, SUBJECTS "subject-gcc");
}

static void test_clang_probes_attach_in_mid_run(void **state)
{
	attach_in_mid_run(*state, SUBJECTS "subject-clang");
}

static void test_a_stripped_library_that_was_replaced_on_disk(void **state)
{
	copy_shared_subject();
	start_subject(*state, WORDS(LOADER, "./subject.so"));
	assert_ok(rename("subject.so", "libdagring.so.0"));
	assert_traceable(*state);
}

/* With short nops in place of the long ones, any kernel must take the way that older ones do. */
static void test_sites_that_need_a_trap(void **state)
{
	copy_shared_subject();
	assert_ok(system(
		"LC_ALL=C sed -i 's/\\x90\\x66\\x2e\\x0f\\x1f\\x84\\x00\\{5\\}/"
		"\\x90\\x0f\\x1f\\x00\\x0f\\x1f\\x80\\x00\\x00\\x00\\x00/g' libdagring.so.0"));
	start_subject(*state, WORDS(LOADER, "./subject.so"));
	assert_traceable(*state);
	assert_false(has_trampoline(*state));
}

static void test_a_forked_child_runs_and_is_not_counted(void **state)
{
	struct rig *rig = *state;

	trace_scene(rig, "fork", WORDS("--json"));
	assert_int_equal(number(entry_of(rig, "runs", "fork", NULL), "count"), STORM_RUNS);
}

static void test_a_library_that_is_loaded_after_the_tracer_came(void **state)
{
	struct rig *rig = *state;

	require_rights();
	copy_shared_subject();
	start_subject(rig, WORDS(LOADER, "./subject.so", "late"));
	start_tracer(rig, WORDS("--json", "--wait"));
	await_message(rig, "waiting for process");
	dprintf(fileno(rig->subject.in), "\n");
	read_subject_id(rig);
	await_message(rig, "tracing process");
	play(rig, "blocked");
	detach(rig);
	assert_planted(rig, "blocked", "blocked_ns");
}

static void test_from_the_host_across_namespaces(void **state)
{
	struct rig *rig = *state;

	require_rights();
	copy_shared_subject();
	assert_ok(mkdir("inside", 0700));
	start_subject(rig, WORDS(LOADER, "inside/subject.so", "isolated"));
	assert_int_equal(access("inside/libdagring.so.0", F_OK), -1);
	trace_scene(rig, "late-pipe", WORDS("--json"));
	assert_planted(rig, "late-pipe", "late_ns");
	stop_subject(rig);
}

static void test_killing_the_tracer_leaves_the_subject_well(void **state)
{
	struct rig *rig = *state;

	attach(rig, WORDS("--json"));
	dprintf(fileno(rig->subject.in), "storm\n");
	assert_int_equal(finish_tracer(rig, SIGKILL), 128 + SIGKILL);
	assert_int_equal(fscanf(rig->subject.out, "%d %*d%*c", &rig->ran), 1);
	assert_int_equal(rig->ran, 3 * STORM_RUNS);
	assert_traceable(rig);
	stop_subject(rig);
}

static void test_two_tracers_each_see_everything(void **state)
{
	struct rig *rig = *state, second;

	attach(rig, WORDS("--json"));
	second = *rig;
	attach(&second, WORDS("--json"));
	play(rig, "io");
	second.ran = rig->ran;
	detach(&second);
	detach(rig);
	assert_planted(rig, "io", "io_ns");
	assert_planted(&second, "io", "io_ns");
	json_decref(second.json);
	free(second.output);
}

static void test_a_subject_that_exits_leaves_its_figures(void **state)
{
	struct rig *rig = *state;

	attach(rig, WORDS("--json"));
	play(rig, "wait");
	stop_subject(rig);
	assert_int_equal(finish_tracer(rig, 0), 0);
	assert_mentions(rig->messages, "exited");
	assert_planted(rig, "wait", "wait_ns");

	start_tracer(rig, WORDS("--json"));
	assert_refused(rig, 1, "there is no process");
}

static void test_a_process_without_probes(void **state)
{
	require_rights();
	start_subject(*state, WORDS(LOADER, "none", "late"));
	start_tracer(*state, WORDS("--json"));
	assert_refused(*state, 1, "no dagring probes");
}

static unsigned long long kept_rights;

static void drop_rights(void)
{
	for (int right = 0; right <= CAP_LAST_CAP; right++)
		if (!(kept_rights >> right & 1))
			prctl(PR_CAPBSET_DROP, right);
}

static bool kernel_filters_links_by_process(void)
{
	struct utsname names;

	assert_ok(uname(&names));
	return strverscmp(names.release, "6.10") >= 0;
}

static void test_missing_rights(void **state)
{
	const unsigned long long to_load = 1ULL << CAP_BPF | 1ULL << CAP_PERFMON;
	const struct {
		unsigned long long rights;
		const char *missing;
	} too_few[] = { { 1ULL << CAP_SYS_PTRACE, "CAP_BPF and CAP_PERFMON" },
			{ to_load, "CAP_SYS_PTRACE" } };
	struct rig *rig = *state;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "subject"));
	rig->prepare_tracer = drop_rights;
	for (size_t i = 0; i < ARRAY_SIZE(too_few); i++) {
		kept_rights = too_few[i].rights;
		start_tracer(rig, WORDS("--json"));
		assert_refused(rig, 1, too_few[i].missing);
	}
	kept_rights = 1ULL << CAP_SYS_PTRACE |
		      (kernel_filters_links_by_process() ? to_load : 1ULL << CAP_SYS_ADMIN);
	assert_traceable(rig);
}

/* Without CAP_SYS_PTRACE, the subject must have no right that the tracer lacks. */
static void test_two_capabilities_suffice_for_a_process_of_the_same_user(void **state)
{
	struct rig *rig = *state;
	const char *loader = LOADER;

	require_rights();
	if (!kernel_filters_links_by_process())
		skip_because("it needs Linux 6.10 or later");
	copy_shared_subject();
	start_subject(rig, WORDS("setpriv", "--bounding-set=-all", loader, "./subject.so"));
	rig->prepare_tracer = drop_rights;
	kept_rights = 1ULL << CAP_BPF | 1ULL << CAP_PERFMON;
	assert_traceable(rig);

	assert_ok(rename("subject.so", "libdagring.so.0"));
	start_tracer(rig, WORDS("--json"));
	assert_refused(rig, 1, "a library that has been replaced");
}

static void test_a_subject_whose_main_thread_has_exited(void **state)
{
	require_rights();
	copy_shared_subject();
	start_subject(*state, WORDS(LOADER, "./subject.so", "headless"));
	assert_traceable(*state);
}

/* In a mount namespace of the tracer's own. libbpf also looks in /boot. */
static void hide_btf(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "/sys/kernel/btf", "tmpfs", 0, NULL))
		_exit(126);
	mount("none", "/boot", "tmpfs", 0, NULL);
}

static void test_missing_btf(void **state)
{
	struct rig *rig = *state;

	require_rights();
	start_subject(rig, WORDS(SUBJECTS "subject"));
	rig->prepare_tracer = hide_btf;
	start_tracer(rig, WORDS("--json"));
	assert_refused(rig, 1, "CONFIG_DEBUG_INFO_BTF");
}

static void test_mistakes_on_the_command_line(void **state)
{
	static const struct {
		const char *words[4], *message;
	} cases[] = {
		{ { "--json" }, "-p PID" },
		{ { "1234" }, "unexpected argument '1234'" },
		{ { "-p", "nginx" }, "not 'nginx'" },
		{ { "-p", "-1" }, "not '-1'" },
		{ { "--duration", "5 weeks" }, "such as 500ms" },
		{ { "--duration", "nan" }, "such as 500ms" },
		{ { "--interval", "0" }, "from 1ms" },
		{ { "--slowest", "1001" }, "from 1 to 1000" },
		{ { "--stuck", "" }, "takes a time, such as" },
		{ { "-p1", "--stuck=1s", "-d1s" }, "goes only with" },
		{ { "--colour" }, "--help" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		start_tracer(*state, cases[i].words);
		assert_refused(*state, 2, cases[i].message);
	}
}

static void test_a_neighbour_with_no_section_headers(void **state)
{
	Elf64_Ehdr header;

	copy_shared_subject();
	FILE *neighbour = fopen("subject.so", "r+e");

	assert_non_null(neighbour);
	assert_int_equal(fread(&header, sizeof(header), 1, neighbour), 1);
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	assert_int_equal(pwrite(fileno(neighbour), &header, sizeof(header), 0), sizeof(header));
	assert_ok(fclose(neighbour));
	start_subject(*state, WORDS(LOADER, "./subject.so"));
	assert_traceable(*state);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIGGED(test_gcc_probes_attach_in_mid_run),
		RIGGED(test_clang_probes_attach_in_mid_run),
		RIGGED(test_a_stripped_library_that_was_replaced_on_disk),
		RIGGED(test_sites_that_need_a_trap),
		RIGGED(test_a_forked_child_runs_and_is_not_counted),
		RIGGED(test_a_library_that_is_loaded_after_the_tracer_came),
		RIGGED(test_from_the_host_across_namespaces),
		RIGGED(test_killing_the_tracer_leaves_the_subject_well),
		RIGGED(test_two_tracers_each_see_everything),
		RIGGED(test_a_subject_that_exits_leaves_its_figures),
		RIGGED(test_a_process_without_probes),
		RIGGED(test_missing_rights),
		RIGGED(test_two_capabilities_suffice_for_a_process_of_the_same_user),
		RIGGED(test_a_subject_whose_main_thread_has_exited),
		RIGGED(test_missing_btf),
		RIGGED(test_mistakes_on_the_command_line),
		RIGGED(test_a_neighbour_with_no_section_headers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
