/*
 * Parking, waking and keeping watch: src/sched/idle.c, with the mailboxes of sched.c.
 *
 * One thread submits a job to any worker and another posts one to worker 0. The submitted job
 * releases an action and then stays in its callback until that action has run, which only the other
 * worker can bring about. So a lost wake-up, or a lapse in the watch, ends with work left undone.
 *
 * -DNO_PARK_BARRIER, -DNO_WATCH and -DNO_RECHECK each break the protocol.
 */
#define THREADS 2
#define WORDS 8
#define STATE(w) (w)
#define MAILBOX(w) (2 + (w))
#define SUBMITTED 4
#define SPINNERS 5
#define WATCHED 6
#define QUEUED 7
#include "memory.pml"

#define BUSY 0
#define SPINNING 1
#define PARKED 2
/* The count may dip below zero for a moment, so it is kept two higher. */
#define NO_SPINNERS 2
#define CALLED (LOAD(MAILBOX(me)) || LOAD(SUBMITTED))

bit eventfd[2];
bit action_ran;
byte jobs_done;

inline wake(w)
{
	atomic {
		woke = memory[STATE(w)] == PARKED;
		memory[STATE(w)] = (woke -> SPINNING : memory[STATE(w)])
	}
	if
	:: woke -> memory[SPINNERS]++; eventfd[w] = 1
	:: else
	fi
}

inline wake_one()
{
	if
	:: memory[SPINNERS] > NO_SPINNERS
	:: else ->
		wake(0);
		if
		:: !woke -> wake(1)
		:: else
		fi
	fi;
	woke = 0
}

inline set_state(state)
{
	LOCKED(was = memory[STATE(me)]; memory[STATE(me)] = state);
	LOCKED(memory[SPINNERS] = memory[SPINNERS] + (state == SPINNING) - (was == SPINNING); was = 0)
}

inline park()
{
#ifdef NO_PARK_BARRIER
	LOCKED(memory[SPINNERS]--);
	store(STATE(me), PARKED);
#else
	set_state(PARKED);
#endif
	if
#ifndef NO_RECHECK
	:: CALLED
#endif
	:: else ->
		if
		:: watching = LOAD(STATE(1 - me)) == BUSY
		:: watching = 1 /* it lingers after recent work */
		fi;
		if
		:: watching -> LOCKED(watching = !memory[WATCHED]; memory[WATCHED] = 1)
		:: else
		fi;
end_asleep:	if
		:: atomic { eventfd[me] -> eventfd[me] = 0 }
		:: watching
		fi;
		if
		:: watching -> LOCKED(memory[WATCHED] = 0; watching = 0)
		:: else
		fi
	fi;
	set_state(SPINNING)
}

proctype worker(byte me)
{
	byte was;
	bit woke, watching, took;

	do
	::	set_state(SPINNING);
		do
		:: CALLED -> break
		:: else ->
			LOCKED(took = memory[QUEUED]; memory[QUEUED] = 0);
			if
			:: took -> break
			:: else -> park()
			fi
		od;
		set_state(BUSY);
#ifndef NO_WATCH
		if
		:: !LOAD(WATCHED) -> wake_one()
		:: else
		fi;
#endif

		action_ran = action_ran || took;
		if
		:: LOAD(MAILBOX(me)) -> LOCKED(memory[MAILBOX(me)] = 0; jobs_done++)
		:: else
		fi;
		LOCKED(took = memory[SUBMITTED]; memory[SUBMITTED] = 0);
		if
		:: took -> store(QUEUED, 1); action_ran; jobs_done++; took = 0
		:: else
		fi
	od
}

proctype submitter()
{
	bit woke;

	memory[SUBMITTED] = 1;
	wake_one()
}

proctype poster()
{
	bit woke;

	memory[MAILBOX(0)] = 1;
	wake(0)
}

init
{
	atomic {
		memory[SPINNERS] = NO_SPINNERS;
		run drain(0);
		run drain(1);
		run worker(0);
		run worker(1);
		run submitter();
		run poster()
	}
	timeout;
	assert(jobs_done == 2)
}
