/*
 * The futex lock of src/base/lock.h and lock.c.
 *
 * Three threads take it twice each. No two may have it at once, and none may sleep for ever.
 *
 * -DFORGET_WAITERS breaks the protocol.
 */
#define FREE 0
#define TAKEN 1
#define CONTENDED 2

byte lock, inside;
bit asleep[3];

proctype thread(byte me)
{
	byte turns, was;

	do
	:: turns < 2 ->
		d_step { was = lock; lock = (was == FREE -> TAKEN : was) };
		do
		:: was == FREE -> break
		:: else ->
#ifdef FORGET_WAITERS
			d_step { was = lock; lock = (was == FREE -> TAKEN : CONTENDED) };
#else
			d_step { was = lock; lock = CONTENDED };
#endif
			asleep[me] = was != FREE && lock == CONTENDED;
			!asleep[me]
		od;
		inside++;
		d_step { assert(inside == 1); inside--; turns++ };
		d_step { was = lock; lock = FREE };
		atomic {
			if
			:: was == CONTENDED && asleep[0] -> asleep[0] = 0
			:: was == CONTENDED && asleep[1] -> asleep[1] = 0
			:: was == CONTENDED && asleep[2] -> asleep[2] = 0
			:: else
			fi
		}
	:: else -> break
	od
}

init
{
	atomic { run thread(0); run thread(1); run thread(2) }
}
