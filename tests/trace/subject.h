/*
 * The subject: a process for the tracer to attach to. It prints its process id once it has sealed
 * its graphs. Then for each line that names a scene it plays that, and prints its own count of the
 * tasks named "victim" that ran and that failed. It exits when its input ends.
 */
#ifndef TESTS_TRACE_SUBJECT_H
#define TESTS_TRACE_SUBJECT_H

/* A scene with a planted delay runs the graph of its name until ROUNDS victims have suffered it. */
#define DELAY_NS 10000000LL
#define ROUNDS 3

/* "storm": this many runs of four victims, of which one fails and blocks another. */
#define STORM_RUNS 3000
/* "ladder": runs with the tags 1 to RUNGS, whose victims sleep for tag milliseconds. */
#define RUNGS 12
/* "crowd": one graph of this many victims, each with a name of its own; "flood": all alike. */
#define CROWD 5000
/* "names": one action of each of these names, then two whose long names differ at the end. */
#define ODD_NAMES                                                                                  \
	{                                                                                          \
		"quote\" back\\slash\nnewline", "escape\033[2J", "caf\xc3\xa9", "latin\xe9", NULL  \
	}

/* "hangs": one of each kind, in three more executors. HUNG_ALIKE tasks of one action wait on
 * sockets.
 */
#define HUNG_ALIKE 20
/* "churn": every 20th of this many runs hangs, and then workers go on running quick ones for ever.
 */
#define CHURN_RUNS 2000

/* Exported under this name when the subject is a shared object. */
int subject_main(int pid);

#endif
