/* A subject and a tracer, as child processes in a folder of their own. Any error fails the test. */
#ifndef TESTS_TRACE_RIG_H
#define TESTS_TRACE_RIG_H

#include "subject.h"
#include "support/test.h"

#include <jansson.h>

#define TRACER BUILD_DIR "/dagring-trace"
#define SUBJECTS BUILD_DIR "/tests/trace/"

struct child {
	pid_t pid; /* 0 once it has been reaped */
	FILE *in, *out, *err;
};

struct rig {
	char *folder; /* the working directory of all three */
	struct child subject, tracer;
	int subject_pid;
	char subject_id[16];
	int ran, failed; /* the subject's own counts, for the last scene */
	/* Called in the tracer's process before it starts. */
	void (*prepare_tracer)(void);
	/* What the tracer left. */
	int status;
	char *output;
	char messages[4096];
	json_t *json;
};

int rig_setup(void **state);
int rig_teardown(void **state);

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
#define WORDS(...) ((const char *[]){ __VA_ARGS__, NULL })

/* Skips the test unless this process may trace. */
void require_rights(void);

/* Both return when the subject has printed its id. */
void start_subject(struct rig *rig, const char *const *argv);
void read_subject_id(struct rig *rig);

void play(struct rig *rig, const char *scene);

/* End the subject's input, and check that it exits cleanly. */
void stop_subject(struct rig *rig);

/* Start the tracer with -p and the subject's id, if there is a subject, and then @options. */
void start_tracer(struct rig *rig, const char *const *options);

/* Start another program in the tracer's place. */
void start_other_tracer(struct rig *rig, const char *const *argv);

/* Read the tracer's messages until one holds @text. */
void await_message(struct rig *rig, const char *text);

/* As start_tracer(), and wait until it is attached. Starts the usual subject if there is none. */
void attach(struct rig *rig, const char *const *options);

/* Send the tracer @signal, unless that is 0, and collect what it left. Return: its exit status. */
int finish_tracer(struct rig *rig, int signal);

/* Interrupt the tracer, which must then succeed. */
void detach(struct rig *rig);

/* attach(), play() and detach(). */
void trace_scene(struct rig *rig, const char *scene, const char *const *options);

/* The entry of the JSON output's @list for @graph and, unless it is NULL, @name. */
json_t *entry_of(const struct rig *rig, const char *list, const char *graph, const char *name);

/* "" if there is none. */
const char *text_of(const json_t *object, const char *key);
int64_t number(const json_t *object, const char *key);

/* A figure such as "p50" of a part such as "queue_ns". */
int64_t figure(const json_t *entry, const char *part, const char *key);

/* Check that @scene's victims were all counted, and that @part holds their delay. */
void assert_planted(const struct rig *rig, const char *scene, const char *part);

/* The caller frees the text. */
char *read_rest(FILE *file);

void assert_mentions(const char *text, const char *part);

#endif
