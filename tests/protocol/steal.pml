/*
 * A ready queue: src/sched/queue.h and queue.c.
 *
 * The owner pushes and pops in any order, wraps round an array of two slots, outgrows it and frees
 * it. Two thieves each steal half. Every item must be taken once, and no freed slot may be read.
 *
 * -DNO_GROW_BARRIER and -DTAIL_FIRST each break the protocol.
 */
#define THREADS 1
#define WORDS 10
#define HEAD 0
#define TAIL 1
#define ARRAY 2
#define THIEVES 3
#define SLOT(array, index) (4 + 2 * (array) + (index) % (2 + 2 * (array)))
#include "memory.pml"

#define ITEMS 4

byte taken[ITEMS + 1];
bit small_array_freed;

inline take(item)
{
	d_step { assert(item && !taken[item]); taken[item] = 1; item = 0 }
}

inline grow()
{
	do
	:: head < tail -> item = LOAD(SLOT(0, head)); store(SLOT(1, head), item); item = 0; head++
	:: else -> break
	od;
	array = 1;
#ifdef NO_GROW_BARRIER
	store(ARRAY, 1);
#else
	LOCKED(memory[ARRAY] = 1);
#endif
	small_array_freed = !LOAD(THIEVES)
}

proctype owner()
{
	byte me = 0, head, tail, item;
	bit array, won;

	do
	:: tail < ITEMS ->
		head = LOAD(HEAD);
		if
		:: !array && tail - head == 2 -> grow()
		:: else
		fi;
#ifdef TAIL_FIRST
		store(TAIL, tail + 1);
		store(SLOT(array, tail), tail + 1);
#else
		store(SLOT(array, tail), tail + 1);
		store(TAIL, tail + 1);
#endif
		d_step { tail++; head = 0 }
	:: atomic { LOAD(HEAD) != tail -> head = LOAD(HEAD) };
		item = LOAD(SLOT(array, head));
		LOCKED(won = memory[HEAD] == head; memory[HEAD] = memory[HEAD] + won; head = 0);
		if
		:: won -> take(item)
		:: else -> item = 0
		fi
	:: tail == ITEMS && LOAD(HEAD) == ITEMS -> break
	od
}

/* A thief's only shared stores are read-modify-writes, so it needs no buffer. */
proctype thief()
{
	byte head, count, first, second;
	bit array;

	memory[THIEVES]++;
	do
	::	head = memory[HEAD];
		count = (memory[TAIL] > head -> (memory[TAIL] - head + 1) / 2 : 0);
		array = memory[ARRAY];
		if
		:: !count -> break
		:: else
		fi;
		d_step { assert(array || !small_array_freed); first = memory[SLOT(array, head)] };
		d_step { assert(array || !small_array_freed); second = memory[SLOT(array, head + 1)] };
		if
		:: atomic { memory[HEAD] == head -> memory[HEAD] = head + count };
			take(first);
			if
			:: count == 2 -> take(second)
			:: else
			fi;
			break
		:: else
		fi
	od;
	atomic { memory[THIEVES]--; head = 0; count = 0; first = 0; second = 0; array = 0 }
}

init
{
	atomic { run drain(0); run owner(); run thief(); run thief() }
	timeout;
	assert(taken[1] && taken[2] && taken[3] && taken[4])
}
