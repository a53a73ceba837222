/* The built libraries as a host's linker and loader see them. This host has no jemalloc. */
#include "support/test.h"

#include <dlfcn.h>

#define SHARED BUILD_DIR "/libdagring.so"
#define STATIC BUILD_DIR "/libdagring.a"

#define LOADED(library, name) ((__typeof__(name) *)dlsym(library, #name))

static int64_t sleep_through_the_library(struct dgr_task *task, void *library)
{
	return LOADED(library, dgr_task_sleep)(task, DGR_US);
}

static int64_t block_through_the_library(struct dgr_task *task, void *library)
{
	return LOADED(library, dgr_task_blocking)(task, succeed, NULL);
}

static void use_loaded(void *library, uint32_t flags)
{
	struct dgr_executor *executor = NULL;
	struct dgr_graph *graph = NULL;
	struct dgr_run *run = NULL;

	assert_ok(LOADED(library, dgr_executor_new)(OPTS(executor, .flags = flags), &executor));
	assert_ok(LOADED(library, dgr_graph_new)(&graph));
	assert_int_equal(
		LOADED(library, dgr_graph_add)(graph, NULL, sleep_through_the_library, library), 0);
	assert_int_equal(
		LOADED(library, dgr_graph_add)(graph, NULL, block_through_the_library, library), 1);
	assert_ok(LOADED(library, dgr_graph_seal)(graph));
	assert_ok(LOADED(library, dgr_run_start)(executor, graph, NULL, &run));
	assert_ok(LOADED(library, dgr_run_wait)(run));
	LOADED(library, dgr_run_free)(run);
	LOADED(library, dgr_graph_free)(graph);
	LOADED(library, dgr_executor_free)(executor);
}

static int do_nothing(void *arg)
{
	(void)arg;
	return 0;
}

static void test_library_is_loaded_and_unloaded_without_a_trace(void **state)
{
	int descriptors = count_descriptors();

	(void)state;
	assert_null(dlsym(RTLD_DEFAULT, "mallocx"));
	for (int i = 0; i < 10; i++) {
		void *library = dlopen(SHARED, RTLD_NOW | RTLD_LOCAL);

		if (!library) {
			fail_msg("%s", dlerror());
			return;
		}
		assert_null(dlsym(library, "mallocx"));
		use_loaded(library, i % 2 ? DGR_EXECUTOR_EMBEDDED : 0);
		assert_ok(dlclose(library));
		assert_null(dlopen(SHARED, RTLD_NOW | RTLD_NOLOAD));
	}
	assert_int_equal(count_descriptors(), descriptors);
	pump_until(NULL, list_library_threads(NULL) == 0);
	assert_ok(in_child(do_nothing, NULL)); /* no fork handler points into the void */
}

#define MOST_SYMBOLS 1024

struct symbols {
	int count;
	char names[MOST_SYMBOLS][64];
};

/* The first word of each line that @command prints, less any version. */
static void read_symbols(struct symbols *symbols, const char *command)
{
	FILE *output = popen(command, "re");
	char line[256];

	assert_non_null(output);
	for (symbols->count = 0; fgets(line, sizeof(line), output); symbols->count++) {
		assert_true(symbols->count < MOST_SYMBOLS);
		assert_int_equal(sscanf(line, "%63[^@ \n]", symbols->names[symbols->count]), 1);
	}
	assert_ok(pclose(output));
}

static bool has(const struct symbols *symbols, const char *name)
{
	for (int i = 0; i < symbols->count; i++)
		if (strcmp(symbols->names[i], name) == 0)
			return true;
	return false;
}

static void test_exactly_the_declared_functions_are_exported(void **state)
{
	static const char *const listings[] = {
		"nm -D --defined-only --format=just-symbols '" SHARED "' | grep -v ^DAGRING_",
		"nm -g --defined-only --format=just-symbols '" STATIC
		"' | grep -v -e ^_.stapsdt -e :$ -e ^$",
	};
	static struct symbols declared, exported;

	(void)state;
	read_symbols(&declared, "sed -n 's/^DGR_API[^(]*\\(dgr_[a-z_0-9]*\\)(.*/\\1/p' '" SOURCE_DIR
				"'/include/dagring/*.h");
	assert_true(has(&declared, "dgr_run_start"));
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
		read_symbols(&exported, listings[i]);
		for (int j = 0; j < exported.count; j++)
			if (!has(&declared, exported.names[j]))
				fail_msg("%s is exported but not declared", exported.names[j]);
		for (int j = 0; j < declared.count; j++)
			if (!has(&exported, declared.names[j]))
				fail_msg("%s is declared but not exported", declared.names[j]);
	}
}

static void test_library_cannot_print_exit_or_take_over(void **state)
{
	static const char *const forbidden[] = {
		"printf",
		"puts",
		"perror",
		"stdout",
		"stderr",
		"exit",
		"abort",
		"signal",
		"atexit",
		"wait",
		"__cxa_atexit",
		"pthread_atfork",
		"setenv",
		"chdir",
		"umask",
		"setrlimit",
		"pthread_key_create",
		"__tls_get_addr",
	};
	static struct symbols imported;

	(void)state;
	read_symbols(&imported, "nm -u --format=just-symbols '" STATIC "' | grep .");
	assert_true(has(&imported, "pthread_create"));
	for (size_t i = 0; i < ARRAY_SIZE(forbidden); i++)
		if (has(&imported, forbidden[i]))
			fail_msg("the library uses %s", forbidden[i]);
}

/* Compilers' own data, for sanitizers and coverage, has names that a C program may not use. */
static void test_library_keeps_no_global_state(void **state)
{
	static struct symbols writable;

	(void)state;
	read_symbols(&writable,
		     "objdump -t '" STATIC "' | grep -v __gcov | "
		     "awk '/ \\.t?(bss|data|data\\.rel|data\\.rel\\.local)\t/ { print $NF }'");
	for (int i = 0; i < writable.count; i++)
		if (!strchr("._", writable.names[i][0]))
			fail_msg("%s is a global variable", writable.names[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_library_is_loaded_and_unloaded_without_a_trace),
		GUARDED(test_exactly_the_declared_functions_are_exported),
		GUARDED(test_library_cannot_print_exit_or_take_over),
		GUARDED(test_library_keeps_no_global_state),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
