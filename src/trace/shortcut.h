/* Attaching to probes without perf events, which Linux 6.10 and later allow. */
#ifndef TRACE_SHORTCUT_H
#define TRACE_SHORTCUT_H

#include <bpf/libbpf.h>

#include "sites.h"

bool shortcut_is_offered(void);

/* Before loading: fit @program for shortcut_attach(), and for no other way. */
void shortcut_prepare(struct bpf_program *program);

/*
 * Attach @program to @sites of the file at @path, for a process whose main thread lives.
 * Return: the link's descriptor, or -1 with errno set.
 */
int shortcut_attach(const struct bpf_program *program, pid_t pid, const char *path,
		    const struct sites *sites);

#endif
