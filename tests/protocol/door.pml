/*
 * Closing a ready queue: the door of src/sched/queue.h and queue.c.
 *
 * The owner closes the queue whenever it may, calls callbacks, and between them works without
 * locked instructions. That work must never overlap a theft, nor follow one.
 *
 * -DNO_MEMBARRIER and -DNO_CLOSE_BARRIER each break the protocol.
 */
#define THREADS 1
#define WORDS 4
#define DOOR 0
#define KNOCKED 1
#define THIEVES 2
#define TRAVELS 3
#include "memory.pml"

#define OPEN 0
#define CLOSED 1
#define AWAY 2

bit working_alone, robbed;

inline work_alone()
{
	d_step { assert(!robbed); working_alone = 1 };
	working_alone = 0
}

proctype owner()
{
	byte me = 0;

end:	do
	:: !LOAD(TRAVELS) ->
#ifdef NO_CLOSE_BARRIER
		store(DOOR, CLOSED);
#else
		LOCKED(memory[DOOR] = CLOSED);
#endif
		if
		:: LOAD(THIEVES)
		:: else ->
			do
			:: LOAD(TRAVELS) -> break
			:: else -> work_alone(); goto sprint
			od
		fi;
		goto open;
sprint:		do
		::	store(DOOR, AWAY);
			store(DOOR, CLOSED);
			if
			:: LOAD(KNOCKED) -> break
			:: else -> work_alone()
			fi
		:: break
		od;
open:		store(DOOR, OPEN);
		if
		:: LOAD(KNOCKED) -> LOCKED(memory[KNOCKED] = 0)
		:: else
		fi
	od
}

proctype thief()
{
	byte door;

	memory[THIEVES]++;
	door = memory[DOOR];
	if
	:: door == AWAY ->
		memory[KNOCKED] = 1;
#ifndef NO_MEMBARRIER
		empty(buffer[0]);
#endif
		door = memory[DOOR]
	:: else
	fi;
	if
	:: door != CLOSED -> d_step { assert(!working_alone); robbed = 1 }; memory[TRAVELS] = 1
	:: else
	fi;
	memory[THIEVES]--
}

init
{
	atomic { run drain(0); run owner(); run thief(); run thief() }
}
