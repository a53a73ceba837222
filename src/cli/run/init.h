/* Being process 1, as in a container, to which the kernel gives every orphan to reap. */
#ifndef CLI_RUN_INIT_H
#define CLI_RUN_INIT_H

/* In process 1, returns only in a child, which does the work. Elsewhere it does nothing. */
void init_fork_if_pid1(void);

#endif
