/*
 * A ready queue: src/sched/queue.h and queue.c.
 *
 * The owner pushes, pops, takes the newest item back and trims in any order. Its built-in array has one slot, and it grows to
 * two and four. Two thieves each steal half, of which others may take the first item meanwhile.
 * Every item must be taken once, and no freed slot may be read.
 *
 * -DNO_ARRAY_BARRIER, -DTAIL_FIRST, -DKEEP_LOST and -DNO_TAIL_BARRIER each break the protocol.
 */
#define THREADS 1
#define WORDS 11
#define HEAD 0
#define TAIL 1
#define ARRAY 2
#define THIEVES 3
#define SIZE(array) (1 << (array))
#define SLOT(array, index) (3 + SIZE(array) + (index) % SIZE(array))
#include "memory.pml"

#define ITEMS 4

byte taken[ITEMS + 1];
bit freed[3];

inline take(item)
{
	d_step { assert(item && !taken[item]); taken[item] = 1; item = 0 }
}

inline publish(value)
{
#ifdef NO_ARRAY_BARRIER
	store(ARRAY, value)
#else
	LOCKED(memory[ARRAY] = value)
#endif
}

inline grow()
{
	freed[array + 1] = 0;
	do
	:: head < tail ->
		item = LOAD(SLOT(array, head));
		store(SLOT(array + 1, head), item);
		d_step { item = 0; head++ }
	:: else -> break
	od;
	array++;
	publish(array);
	freed[1] = array == 2 && !LOAD(THIEVES)
}

inline trim()
{
	publish(0);
	if
	:: atomic { !LOAD(THIEVES) -> freed[1] = 1; freed[2] = 1; array = 0 }
	:: else -> publish(array)
	fi
}

inline take_back()
{
#ifdef NO_TAIL_BARRIER
	store(TAIL, tail - 1);
#else
	LOCKED(memory[TAIL] = tail - 1);
#endif
	won = !LOAD(THIEVES);
	if
	:: atomic {
		won && LOAD(HEAD) < tail -> won = 0; tail--; item = LOAD(SLOT(array, tail)); take(item)
	}
	:: atomic { !won || LOAD(HEAD) >= tail -> won = 0 }; store(TAIL, tail)
	fi
}

proctype owner()
{
	byte me = 0, head, tail, item, array, pushed;
	bit won, trimmed, tried;

	do
	:: atomic { pushed < ITEMS -> head = LOAD(HEAD) };
		if
		:: tail - head == SIZE(array) -> grow()
		:: else
		fi;
#ifdef TAIL_FIRST
		store(TAIL, tail + 1);
		store(SLOT(array, tail), pushed + 1);
#else
		store(SLOT(array, tail), pushed + 1);
		store(TAIL, tail + 1);
#endif
		d_step { tail++; pushed++; head = 0 }
	:: atomic { !tried && LOAD(HEAD) != tail -> tried = 1 }; take_back()
	:: atomic { LOAD(HEAD) != tail -> head = LOAD(HEAD); item = LOAD(SLOT(array, head)) };
		LOCKED(won = memory[HEAD] == head; memory[HEAD] = memory[HEAD] + won; head = 0);
		if
		:: atomic { won -> won = 0; take(item) }
		:: else -> item = 0
		fi
	:: atomic { array && !trimmed && LOAD(HEAD) == tail -> trimmed = 1 }; trim()
	:: pushed == ITEMS && LOAD(HEAD) == tail -> break
	od
}

/* A thief's only shared stores are read-modify-writes, so it needs no buffer. */
proctype thief()
{
	byte from, count, array, first, second, lost;

	memory[THIEVES]++;
	from = memory[HEAD];
	count = (memory[TAIL] > from -> (memory[TAIL] - from + 1) / 2 : 0);
	array = memory[ARRAY];
	d_step { assert(!freed[array]); first = memory[SLOT(array, from)] };
	d_step {
		assert(!freed[array]);
		second = (count == 2 -> memory[SLOT(array, from + 1)] : 0);
		array = 0
	};
	/* The swap is repeated until it succeeds, or there is nothing left to take. */
	atomic {
		lost = memory[HEAD] - from;
		memory[HEAD] = (lost < count -> from + count : memory[HEAD]);
#ifdef KEEP_LOST
		lost = (lost < count -> 0 : lost);
#endif
		if
		:: lost == 0 && count -> take(first)
		:: else
		fi;
		if
		:: lost < 2 && count == 2 -> take(second)
		:: else
		fi;
		from = 0; count = 0; first = 0; second = 0; lost = 0
	};
	memory[THIEVES]--
}

init
{
	atomic { run drain(0); run owner(); run thief(); run thief() }
	timeout;
	assert(taken[1] && taken[2] && taken[3] && taken[4])
}
