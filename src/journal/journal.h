/* A journal as the executor sees it: a gate that one run at a time may claim. */
#ifndef JOURNAL_JOURNAL_H
#define JOURNAL_JOURNAL_H

#include "journal/scope.h"
#include "journal/writer.h"
#include "run/gate.h"

struct dgr_journal {
	struct gate gate;
	struct writer writer; /* whose lock also covers the scopes, and the fields below */
	uint64_t flags;
	char *identity;
	_Atomic uint32_t holders; /* the caller, and a run */
	bool claimed;
	uint64_t begun; /* after this many batches, the file knows of the current run */
};

/* What a run, or a child run, has in its gate_data. */
struct visit {
	struct scope scope;
	int status; /* once it has finished */
	struct hold {
		struct commit commit;
		struct dgr_run *run;
		uint32_t action;
	} holds[]; /* one for each action, and one for the run's own end */
};

extern const struct gate journal_gate;

static inline struct dgr_journal *journal_of(struct gate *gate)
{
	return container_of(gate, struct dgr_journal, gate);
}

/* Take a journal for a run with @run_flags. The run gives it up, unless it fails to start. */
int journal_claim(struct dgr_journal *journal, uint64_t run_flags);
void journal_unclaim(struct dgr_journal *journal);

#endif
