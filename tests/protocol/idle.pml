/*
 * Three workers that search, park and wake each other: src/sched/idle.c and wake.c. The includer
 * defines the workers, which call idle() between spells of work.
 *
 * Only a push to a ready queue is a plain store. All else is sequentially consistent.
 */
#define THREADS 3
#define WORDS 1
#define QUEUED 0
#include "memory.pml"

#define BUSY 0
#define SEARCHING 1
#define PARKED 2

byte state[THREADS];
short searching, parked; /* the halves of sched.idle, which change together */
bit submitted, mailbox[THREADS], eventfd[THREADS];
bit alarm, overdue, watched; /* a busy worker has a timer; it is due; a watchdog will wake for it */

#define NEEDS_WAKE (searching <= 0 && parked > 0)
#define CALLED (mailbox[me] || submitted)

/* A change of state and the change of the counts are two steps, unless the includer joins them. */
#ifndef TWO_STEPS
#define TWO_STEPS(first, second) first; second
#endif

inline mark_woken()
{
	d_step { woke = state[peer] == PARKED; state[peer] = (woke -> SEARCHING : state[peer]) }
}

inline count_woken()
{
	d_step {
		parked = parked - woke;
		searching = searching + woke;
		eventfd[peer] = eventfd[peer] || woke;
		woke = 0;
		peer = 0
	}
}

#define FIRST_PARKED (state[0] == PARKED -> 0 : (state[1] == PARKED -> 1 : 2))

inline wake_one()
{
	if
	:: NEEDS_WAKE -> TWO_STEPS(atomic { peer = FIRST_PARKED; mark_woken() }, count_woken())
	:: else
	fi
}

inline count_state(new)
{
	d_step {
		searching = searching + (new == SEARCHING) - (was == SEARCHING);
		parked = parked + (new == PARKED) - (was == PARKED);
		last = new != SEARCHING && NEEDS_WAKE;
		was = 0
	}
}

inline set_state(new)
{
	TWO_STEPS(LOCKED(was = state[me]; state[me] = new), count_state(new))
}

inline park()
{
	set_state(PARKED);
	if
#ifndef NO_MAIL_RECHECK
	:: CALLED
#endif
#ifndef NO_QUEUE_RECHECK
	:: last && LOAD(QUEUED)
#endif
	:: else ->
		d_step { last = 0; watching = alarm };
		d_step { watching = watching && !watched; watched = watched || watching };
end_asleep:	if
		:: atomic { eventfd[me] -> eventfd[me] = 0 }
		:: atomic { watching -> overdue = 1 }
		fi;
		d_step { watched = watched && !watching; watching = 0 }
	fi;
	set_state(SEARCHING)
}

/* Returns with stole set, or with mail to read. */
inline idle()
{
	set_state(SEARCHING);
	do
	:: CALLED -> break
	:: else ->
		d_step {
			alarm = alarm && !overdue;
			stole = memory[QUEUED] > 0;
			memory[QUEUED] = memory[QUEUED] - stole
		};
		if
		:: stole -> break
		:: else -> park()
		fi
	od;
	set_state(BUSY);
	if
#ifndef NO_HAND_OVER
	:: last && (LOAD(QUEUED) || alarm && !watched) -> last = 0; wake_one()
#endif
	:: else -> last = 0
	fi
}

#define WORKER_LOCALS byte was, peer; bit woke, last, watching, stole, took

proctype submitter()
{
	byte peer;
	bit woke;

	submitted = 1;
	wake_one()
}

proctype poster()
{
	byte peer = 0;
	bit woke;

	mailbox[0] = 1;
	TWO_STEPS(mark_woken(), count_woken())
}
