/*
 * A job: the work for one of the agent's items, and that item's payload.
 *
 * Each key is an application, with the folder KEY.app. That holds its resources, its journal, and
 * a manifest of the version and description that it should have. A folder with no manifest is being
 * deleted. Each change is announced in the root's file of changes, by a line "KEY VERSION",
 * where the version of a deletion is 0.
 */
#ifndef AGENT_JOB_H
#define AGENT_JOB_H

#include "plan.h"

#define APP_SUFFIX ".app"
#define CHANGES_FILE "changes"

/* What all jobs share. */
struct node {
	const char *path;
	int root;
	int changes;
};

struct job {
	const struct node *node;
	char folder_name[MAX_NAME + sizeof(APP_SUFFIX)];
	char announcement[MAX_NAME + 32];
	char *manifest;		 /* NULL to delete the application */
	const char *description; /* within the manifest */
	uint64_t version;

	/* Of one attempt. */
	int folder;
	struct dgr_journal *journal;
	struct plan plan;
	struct dgr_error error;
};

/* @description is NULL for a deletion. Return: NULL if there is no memory. */
struct job *job_new(const struct node *node, const char *key, uint64_t version,
		    const char *description);

/* The job that a key's folder calls for after a restart. It blocks. */
int job_recover(const struct node *node, const char *key, struct job **out);

void job_free(struct job *job);

/* An inbox's prepare and start callbacks. */
int job_prepare(struct dgr_item *item, void *arg);
int job_start(struct dgr_item *item, void *arg);

/* Why an attempt ended with @status. @run may be NULL. The text lasts as long as @job. */
const char *job_failure(struct job *job, const struct dgr_run *run, int status);

/* Versions count from 1. Return: 0 unless @text is one, up to its end or a line's. */
uint64_t parse_version(const char *text);

#endif
