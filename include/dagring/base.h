/* What every part of the API shares: handles, result codes and the callback type. */
#ifndef DAGRING_BASE_H
#define DAGRING_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DGR_VERSION "0.2.0"

#ifdef __cplusplus
#define DGR_API extern "C" __attribute__((visibility("default")))
#else
#define DGR_API __attribute__((visibility("default")))
#endif

#define DGR_US 1000ULL
#define DGR_MS 1000000ULL
#define DGR_SECOND 1000000000ULL
#define DGR_FOREVER UINT64_MAX

/* From a callback: "I started something, and its completion is my result." */
#define DGR_PENDING INT64_MIN
/* A run's status: an action failed. */
#define DGR_FAILED (-ENOTRECOVERABLE)
/* A run's status: the orphan timeout passed with actions still running. */
#define DGR_ORPHANED (-EOWNERDEAD)

struct dgr_executor;
struct dgr_graph;
struct dgr_journal;
struct dgr_run;
struct dgr_task;

/* An action's callback. It returns a result of zero or more, a negative errno, or DGR_PENDING. */
typedef int64_t dgr_action_fn(struct dgr_task *task, void *arg);

/* Receives a sentence that names the cause of a refusal and, where there is one, the cure. */
struct dgr_error {
	char text[512];
};

/**
 * dgr_version() - The version of the library that is loaded, in the form of DGR_VERSION.
 *
 * Thread safety: any thread.
 */
DGR_API const char *dgr_version(void);

/**
 * dgr_strerror() - Describe an error, an action's result or a run's status.
 *
 * Thread safety: any thread.
 *
 * Return: static text, never NULL.
 */
DGR_API const char *dgr_strerror(int64_t code);

#endif
