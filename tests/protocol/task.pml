/*
 * Who holds a task: the state bits of src/task/wait.c.
 *
 * A task waits twice. The first wait may complete as it starts, or another thread may complete it
 * at any moment. Only a stop ends the second. The stop notifies the task, and so does other news.
 * The task's job must never be queued twice, or while the task is held, and the task must end.
 *
 * -DPARK_BY_STORE and -DNO_STOP_RECHECK each break the protocol.
 */
#define PARKED 1
#define WOKEN 2
#define NOTIFIED 4

byte state, waits;
bit stop, listed;
bit out; /* the wait has yet to be completed: whoever clears this does that */
bit held = 1, mailed, due;

inline raise_flag(flag)
{
	d_step {
		assert(!(state & flag & WOKEN));
		holds = state == PARKED;
		state = (holds -> flag & NOTIFIED : state | flag)
	};
	d_step {
		assert(!(holds && (held || mailed)));
		due = due || (holds && flag == WOKEN);
		mailed = mailed || holds;
		holds = 0
	}
}

inline complete(may)
{
	d_step { won = out && may; out = out && !won };
	if
	:: won -> raise_flag(WOKEN)
	:: else
	fi
}

/* It stands for whichever worker has the task. */
proctype holder()
{
	bit won, holds;

	do
	:: waits < 2 ->
		if
		:: d_step { waits++; out = 1 }
		:: d_step { waits == 0 -> waits++; due = 1 }
		fi;
		listed = 1;
#ifndef NO_STOP_RECHECK
		complete(stop);
#endif
		do
		:: due -> break
#ifdef PARK_BY_STORE
		:: !due && state == 0 -> atomic { state = PARKED; held = 0 };
#else
		:: atomic { !due && state == 0 -> state = PARKED; held = 0 };
#endif
			atomic { mailed -> mailed = 0; held = 1 }
		:: state & WOKEN -> break
		:: !due && state == NOTIFIED -> state = state & ~NOTIFIED; complete(stop)
		od;
		atomic { assert(!out); due = 0 };
		if
		:: state -> state = 0
		:: else
		fi
	:: else -> break
	od
}

proctype completer()
{
	bit won, holds;

	complete(waits == 1)
}

proctype notifier(bit stops)
{
	bit holds;

	stop = stop || stops;
	if
	:: listed -> raise_flag(NOTIFIED)
	:: else
	fi
}

init
{
	atomic { run holder(); run completer(); run notifier(0); run notifier(1) }
}
