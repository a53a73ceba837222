/*
 * A run's notice: run_notify() in src/run/stop.c, and run_spread_stop() in src/task/steps.c.
 *
 * One thread cancels and another aborts, while two workers read the mail. The run's one action ends
 * by itself, or else only on news of both. The job must never be in the mailbox twice, and the run
 * must finish once.
 *
 * -DCLEAR_LAST and -DCOUNT_FROM_ZERO each break the protocol.
 */
#define CANCEL 1
#define ABORT 2

byte stop, noticed, remaining = 1, finishes;
bit notice_sent, mailed;

inline count_off()
{
	d_step { remaining--; finishes = finishes + !remaining; assert(finishes <= 1) }
}

proctype stopper(byte bits)
{
	bit sends;

	stop = stop | bits;
	d_step { sends = !notice_sent; notice_sent = 1 };
#ifdef COUNT_FROM_ZERO
	remaining = remaining + sends;
#else
	d_step { sends = sends && remaining; remaining = remaining + sends };
#endif
	d_step { assert(!(sends && mailed)); mailed = mailed || sends }
}

proctype worker()
{
end:	do
	:: atomic { mailed -> mailed = 0 };
#ifdef CLEAR_LAST
		noticed = stop;
		notice_sent = 0;
#else
		notice_sent = 0;
		noticed = stop;
#endif
		count_off()
	od
}

proctype action()
{
	if
	:: skip
	:: skip -> noticed == (CANCEL | ABORT)
	fi;
	count_off()
}

init
{
	atomic { run worker(); run worker(); run action(); run stopper(CANCEL); run stopper(ABORT) }
	timeout;
	assert(finishes == 1)
}
