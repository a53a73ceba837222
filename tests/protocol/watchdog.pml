/*
 * No timer waits for a long callback while a worker is idle: the watchdog of src/sched/idle.c, and
 * cover_timers() in worker.c.
 *
 * A submitted job sets an alarm, and stays in its callback until another worker has fired the timer.
 * So does a job that is posted to worker 0, which may draw the watchdog away.
 *
 * -DNO_COVER and -DNO_HAND_OVER each break the protocol.
 */
/* wake.pml covers the moments in which the counts lag. Here they would only cost time. */
#define TWO_STEPS(first, second) atomic { first; second }
#include "idle.pml"

bit armed;

proctype worker(byte me)
{
	WORKER_LOCALS;

	do
	::	idle();
		d_step { took = submitted; submitted = 0 };
		if
		:: atomic { took -> alarm = 1; armed = 1 };
#ifndef NO_COVER
			if
			:: !watched -> wake_one()
			:: else
			fi
#endif
		:: else
		fi;
		if
		:: took || mailbox[me] -> armed && !alarm; break
		:: else
		fi
	od
}

init
{
	atomic { run worker(0); run worker(1); run worker(2); run submitter(); run poster() }
	timeout;
	assert(armed && !alarm)
}
