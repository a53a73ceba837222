/*
 * The lock-free stack of src/base/stack.h, as a mailbox.
 *
 * Two threads post two jobs each while two workers take. Every job must be taken once.
 *
 * -DNO_POST_BARRIER breaks the protocol: the link may still be in the buffer when the job appears.
 */
#define THREADS 2
#define WORDS 5
#define NEWEST 0
#define NEXT(job) (job)
#include "memory.pml"

byte taken[5];

proctype poster(byte me)
{
	byte job = 2 * me + 1, seen;
	bit won;

	do
	:: job <= 2 * me + 2 ->
		store(NEXT(job), seen);
#ifdef NO_POST_BARRIER
		atomic {
#else
		atomic { empty(buffer[me]);
#endif
			won = memory[NEWEST] == seen;
			seen = (won -> 0 : memory[NEWEST]);
			memory[NEWEST] = (won -> job : seen);
			job = job + won
		}
	:: else -> break
	od
}

proctype taker()
{
	byte job;

end:	do
	:: atomic { memory[NEWEST] -> job = memory[NEWEST]; memory[NEWEST] = 0; taken[job] = 1 };
		do
		:: job -> d_step {
			job = memory[NEXT(job)];
			assert(!taken[job]);
			taken[job] = job > 0
		}
		:: else -> break
		od
	od
}

init
{
	atomic {
		run drain(0); run drain(1);
		run poster(0); run poster(1);
		run taker(); run taker()
	}
	timeout;
	assert(taken[1] && taken[2] && taken[3] && taken[4])
}
