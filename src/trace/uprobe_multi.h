/* Attaching to probes without perf events, which Linux 6.10 and later allow. */
#ifndef TRACE_UPROBE_MULTI_H
#define TRACE_UPROBE_MULTI_H

#include <bpf/libbpf.h>

#include "sites.h"

bool uprobe_multi_is_usable(void);

/* Before loading: fit @program for uprobe_multi_attach(), and for no other way. */
void uprobe_multi_prepare(struct bpf_program *program);

/*
 * Attach @program to @sites of the file at @path, for a process whose main thread lives.
 * Return: the link's descriptor, or -1 with errno set.
 */
int uprobe_multi_attach(const struct bpf_program *program, pid_t pid, const char *path,
			const struct sites *sites);

#endif
