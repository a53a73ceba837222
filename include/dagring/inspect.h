/*
 * Looking into a running executor: the tasks that are in flight, and metrics. None of it needs a
 * privilege, or a worker: it answers while all of them are asleep or stuck.
 *
 * Thread safety: any thread, a callback's included, but not a signal handler. Workers go on
 * meanwhile, so what is shown is not of one instant. It takes some microseconds for each task in
 * flight; with thousands, call it from the blocking pool or from a thread of your own.
 */
#ifndef DAGRING_INSPECT_H
#define DAGRING_INSPECT_H

#include <dagring/executor.h>
#include <stdio.h>

/* A task that has started and not ended. Later versions may append fields. */
struct dgr_task_info {
	const char *path;      /* "graph/action", and below that child actions and subtasks */
	uint64_t tag;	       /* of its top-level run */
	uint64_t age_ns;       /* to within a tick of the kernel's clock, which is 1 to 10 ms */
	const char *wait;      /* the kind of wait, such as "recv", "pool" or "callback" */
	const char *waits_for; /* in full, such as "pool db, held by order/save (tag 7)" */
};

/* Return 0 to go on. @info and its strings last until the return. */
typedef int dgr_task_info_fn(const struct dgr_task_info *info, void *arg);

/**
 * dgr_executor_walk_tasks() - Call @fn for each task that has started and not ended, oldest first.
 *
 * The list is copied first, so @fn may take its time and use the executor. It also has a run that
 * waits only for an external event, and a worker that has been 100 ms in a callback of no task. In
 * names, control characters and bytes that are not UTF-8 appear as hexadecimal escapes.
 *
 * Return: 0, or the first other value from @fn. It reads its own process with
 * process_vm_readv(2), and returns that call's error if a seccomp filter forbids it.
 */
DGR_API int dgr_executor_walk_tasks(struct dgr_executor *executor, dgr_task_info_fn *fn, void *arg);

/**
 * dgr_executor_write_tasks() - Write a line for each task of dgr_executor_walk_tasks(), and flush.
 *
 * A line has the age, the path, the tag and the wait: "5.01s order/save tag 7 waits for sleep".
 *
 * Return: 0, an error as from dgr_executor_walk_tasks(), or the error of a write.
 */
DGR_API int dgr_executor_write_tasks(struct dgr_executor *executor, FILE *file);

/**
 * dgr_executor_write_metrics() - Write an executor's metrics as Prometheus text, and flush.
 *
 * They cover runs by graph and status, tasks in flight by action, pools and workers. With
 * DGR_EXECUTOR_HISTOGRAMS they also have the latency of each graph's runs.
 *
 * Return: as from dgr_executor_write_tasks().
 */
DGR_API int dgr_executor_write_metrics(struct dgr_executor *executor, FILE *file);

#endif
