/*
 * No work is left beside a parked worker: src/sched/idle.c and wake.h.
 *
 * A submitted job queues two actions, and all three stay in their callbacks until they have met. So
 * a lost wake-up ends with a worker stuck.
 *
 * -DNO_SHARE_BARRIER, -DNO_MAIL_RECHECK, -DNO_QUEUE_RECHECK and -DNO_HAND_OVER each break the
 * protocol.
 */
#include "idle.pml"

byte arrived;

proctype worker(byte me)
{
	WORKER_LOCALS;

	do
	::	idle();
		d_step { took = submitted; submitted = 0 };
		if
		:: took ->
			store(QUEUED, 2);
#ifndef NO_SHARE_BARRIER
			empty(buffer[me]);
#endif
			wake_one()
		:: else
		fi;
		if
		:: took || stole -> arrived++; arrived == 3; break
		:: else
		fi
	od
}

init
{
	atomic {
		run drain(0); run drain(1); run drain(2);
		run worker(0); run worker(1); run worker(2);
		run submitter()
	}
	timeout;
	assert(arrived == 3)
}
