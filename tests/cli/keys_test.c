/* Every key of a plan does what the reference says. */
#include "support/cli.h"

static const struct cli_case cases[] = {
	{ "a string runs under sh -e", "actions: {a: {run: 'note one; false; note two'}}",
	  .status = 1, .log = "one",
	  .facts = "status=failed; a.state=failed; a.exit_code=1; a.attempts=1; a.cause=exit code "
		   "1" },
	{ "a list runs with no shell", "actions: {a: {run: [note, '$HOME; *', '', 010]}}",
	  .log = "$HOME; *  010",
	  .facts = "status=succeeded; a.exit_code=0; a.changed=true; a.resumed=false; "
		   "a.cause=null" },
	{ "a missing program", "actions: {a: {run: [./absent]}}", .status = 1,
	  .facts = "a.exit_code=null", .shows = { "./absent", "No such file" } },
	{ "a command killed by a signal", "actions: {a: {run: kill -KILL $$}}", .status = 1,
	  .facts = "a.exit_code=null; a.signal=9" },
	{ "sleep", "actions: {a: {sleep: 50ms}, b: {sleep: 0.05}, c: {sleep: 0}}",
	  .facts = "a.duration_s>0.049; b.duration_s>0.049; c.state=succeeded; work_s>0.099" },
	{ "an action with no work joins",
	  "actions:\n"
	  "  last: {run: note last, require: join}\n"
	  "  join: {require: first}\n"
	  "  first: {run: note first}\n"
	  "  empty:\n",
	  .states = "last:succeeded join:succeeded first:succeeded empty:succeeded",
	  .log = "first last" },
	{ "no actions", "actions:", .facts = "status=succeeded; actions=[]" },
	{ "a failure blocks what requires it, and no more",
	  "actions:\n"
	  "  a: {run: exit 7}\n"
	  "  b: {run: note b, require: a}\n"
	  "  c: {run: note c, require: [b]}\n"
	  "  d: {run: note d, after: c}\n",
	  .status = 1, .states = "a:failed b:blocked c:blocked d:succeeded", .log = "d",
	  .facts = "a.exit_code=7; c.cause=a failed; c.attempts=0; c.start_s=null" },
	{ "require_in", "actions: {b: {run: note b}, a: {run: sleep 0.05; note a, require_in: b}}",
	  .log = "a b" },
	{ "require_any starts at the first success, and the others run on",
	  "actions:\n"
	  "  bad: {run: exit 1}\n"
	  "  quick: {run: note quick, after: bad}\n"
	  "  slow: {run: await log any; note slow}\n"
	  "  any: {run: note any, require_any: [bad, quick, slow]}\n"
	  "  none: {run: note none, require_any: bad}\n",
	  .status = 1, .log = "quick any slow",
	  .facts = "none.state=blocked; none.cause=bad failed" },
	{ "on_change and unchanged_exit",
	  "actions:\n"
	  "  same: {run: exit 3, unchanged_exit: 3}\n"
	  "  new: {run: exit 0, unchanged_exit: 3}\n"
	  "  idle: {run: note idle, on_change: same}\n"
	  "  busy: {run: note busy, on_change: [same, new], require: idle}\n"
	  "  zero: {run: exit 0, unchanged_exit: 0}\n",
	  .states = "same:succeeded new:succeeded idle:skipped busy:succeeded zero:succeeded",
	  .log = "busy",
	  .facts = "same.changed=false; same.exit_code=3; new.changed=true; zero.changed=false" },
	{ "on_failure",
	  "actions:\n"
	  "  good: {run: 'true'}\n"
	  "  bad: {run: 'false'}\n"
	  "  idle: {run: note idle, on_failure: good}\n"
	  "  undo: {run: note undo, on_failure: [good, bad]}\n",
	  .status = 1, .states = "good:succeeded bad:failed idle:skipped undo:succeeded",
	  .log = "undo" },
	{ "wants and emits",
	  "actions:\n"
	  "  app: {run: note app, wants: [exists/db, exists/net]}\n"
	  "  db: {run: note db, emits: exists/db, wants: exists/net}\n"
	  "  net: {run: note net, emits: [exists/net, unused]}\n",
	  .log = "net db app" },
	{ "wave beats kind",
	  "actions: {a: {run: note a, kind: Namespace, wave: 010}, b: {run: note b, wave: 9}}",
	  .log = "b a" },
	{ "stop_on_error spares cleanup",
	  "stop_on_error: true\n"
	  "actions:\n"
	  "  a: {run: exit 1}\n"
	  "  b: {run: note b, after: a}\n"
	  "  c: {run: note c, after: b, cleanup: true}\n",
	  .status = 1, .states = "a:failed b:canceled c:succeeded", .log = "c",
	  .facts = "status=failed" },
	{ "goal",
	  "goal: won\n"
	  "actions:\n"
	  "  slow: {run: touch up; exec sleep 600}\n"
	  "  quick: {run: await up}\n"
	  "  won: {require_any: [slow, quick]}\n",
	  .states = "slow:failed quick:succeeded won:succeeded", .facts = "status=succeeded" },
	{ "retry until success",
	  "actions:\n"
	  "  a:\n"
	  "    run: note try; test $(wc -l <log) = 3\n"
	  "    retry: {attempts: 5, delay: 20ms, factor: 3, jitter: 0}\n",
	  .log = "try try try",
	  .facts = "a.attempts=3; a.exit_code=0; a.cause=null; a.retry_wait_s>0.079",
	  .script = RUN "--timeline trace; cat trace",
	  .shows = { "retrying  a (attempt 1 of 5: exit code 1) in 20ms\n",
		     "exit code 1) in 60ms\n", "waiting to retry" } },
	{ "retry with max_delay",
	  "actions: {a: {run: exit 4, retry: {attempts: 3, delay: 1ms, factor: 1e7, max_delay: "
	  "5ms, jitter: 0.5}}}",
	  .status = 1, .facts = "a.attempts=3; a.exit_code=4", .shows = { "after 3 attempts" } },
	{ "permanent_exit",
	  "actions:\n"
	  "  a: {run: exit 200, retry: {attempts: 3, permanent_exit: 200}}\n"
	  "  b: {run: exit 2, retry: {attempts: 3, permanent_exit: [1, 2]}}\n"
	  "  c: {run: exit 3, retry: {attempts: 3, permanent_exit: [1, 2]}}\n",
	  .status = 1, .facts = "a.attempts=1; b.attempts=1; c.attempts=3" },
	{ "timeout is per attempt",
	  "actions: {a: {run: exec sleep 600, timeout: 30ms, retry: {attempts: 2}}, b: {sleep: "
	  "1h30m, timeout: 1ms}}",
	  .status = 1,
	  .facts = "status=failed; a.attempts=2; a.cause=timed out after 30ms; b.state=failed" },
	{ "pool",
	  "pools: {one: 1, two: 2}\n"
	  "actions:\n"
	  "  a: {run: alone x, pool: one, for_each: [1, 2]}\n"
	  "  b: {run: alone x, pool: [one, two]}\n"
	  "  c: {run: meet $ITEM p q, pool: two, for_each: [p, q]}\n",
	  .facts = "status=succeeded" },
	{ "cost puts the long path first",
	  "pools: {one: 1}\n"
	  "actions:\n"
	  "  first: {run: note first, pool: one, cost: 1d}\n"
	  "  short: {run: note short, pool: one, cost: 1s}\n"
	  "  long: {run: note long, pool: one, cost: 1h}\n"
	  "  middle: {run: note middle, pool: one, cost: 1m}\n",
	  .script = RUN "; grep -v first log | xargs", .shows = { "long middle short" } },
	{ "env is text as typed, and the innermost wins",
	  "env: {A: no, B: 010, C: plan, E: , F: '$(note oops)', G: null}\n"
	  "actions: {a: {run: 'note $A $B $C $D \"<$E>\" \"$F\" $G', env: {C: 1.10}}}\n",
	  .script = "A=outer D=outer E=outer " RUN,
	  .log = "no 010 1.10 outer <> $(note oops) null" },
	{ "paths start from the plan file",
	  .nested = "actions:\n"
		    "  a: {run: 'note ${PWD##*/}'}\n"
		    "  b: {run: [./tool], dir: in here, require: a}\n"
		    "  c: {run: [printenv, PWD], dir: /}\n",
	  .script = "mkdir 'sub/in here'; printf '#!/bin/sh\\nnote tool' >'sub/in here/tool'\n"
		    "chmod +x sub/in*/tool; dagring run sub/nested.yaml",
	  .log = "sub tool", .shows = { "[c] /\n" } },
	{ "a missing directory", "actions: {a: {run: note a, dir: absent}}", .status = 1, .log = "",
	  .shows = { "absent", "No such file" } },
	{ "summary", "actions: {a: {summary: Say hello}}", .facts = "a.summary=Say hello" },
	{ "for_each runs its items at once",
	  "actions: {a: {for_each: [x, y, z], run: meet $ITEM x y z}, b: {require: a}}",
	  .states = "a:succeeded a/x:succeeded a/y:succeeded a/z:succeeded b:succeeded" },
	{ "an item is never shell text",
	  "actions: {a: {for_each: '$(note oops); x', run: 'note \"$ITEM\"'}}",
	  .log = "$(note oops); x" },
	{ "retry and timeout apply to each item",
	  "actions:\n"
	  "  a: {for_each: [0, 1], run: exit $ITEM, retry: {attempts: 2}}\n"
	  "  b: {for_each: [x], sleep: 1h, timeout: 1ms}\n",
	  .status = 1,
	  .facts = "a.attempts=1; a.cause=1 failed; a/0.attempts=1; a/1.attempts=2; "
		   "b/x.cause=timed out after 1ms" },
	{ "a parent changed only if a child did",
	  "actions:\n"
	  "  none: {for_each: [], run: note none}\n"
	  "  same: {for_each: [x, y], run: exit 3, unchanged_exit: 3}\n"
	  "  idle: {on_change: [none, same], run: note idle}\n",
	  .log = "", .facts = "none.state=succeeded; idle.state=skipped" },
	{ "a nested plan has its own directory, and inherits variables",
	  "env: {A: top}\n"
	  "actions: {n: {plan: sub/nested.yaml, for_each: [x], env: {B: action}}}",
	  "env: {C: nested}\n"
	  "actions: {a: {run: 'note $A $B $C $ITEM ${PWD##*/}'}}",
	  .states = "n:succeeded n/x:succeeded n/x/a:succeeded", .log = "top action nested x sub" },
	{ "dir moves a nested plan's commands", "actions: {n: {plan: sub/nested.yaml, dir: /}}",
	  "actions: {a: {run: note $PWD}}", .log = "/" },
	{ "a nested plan is retried whole",
	  "actions: {n: {plan: sub/nested.yaml, retry: {attempts: 2}}}",
	  "actions: {a: {run: note a}, b: {run: 'test $(wc -l <../log) = 2', require: a}}",
	  .states = "n:succeeded n/a:succeeded n/b:succeeded", .log = "a a" },
	{ "a nested plan times out whole", "actions: {n: {plan: sub/nested.yaml, timeout: 20ms}}",
	  "actions: {a: {sleep: 1h}}", .status = 1, .facts = "n.cause=timed out after 20ms" },
	{ "a nested stop_on_error stops only its own plan",
	  "actions: {n: {plan: sub/nested.yaml}, later: {after: n}}",
	  "stop_on_error: true\n"
	  "actions: {a: {run: exit 1}, b: {after: a}}",
	  .status = 1, .states = "n:failed n/a:failed n/b:canceled later:succeeded" },
	{ "a nested goal", "actions: {n: {plan: sub/nested.yaml}, later: {require: n}}",
	  "goal: b\n"
	  "actions: {a: {sleep: 1h}, b: {sleep: 1ms}}",
	  .facts = "n.state=succeeded; later.state=succeeded" },
	{ "pools are shared with nested plans, in any order of declaration",
	  "pools: {inner: 1, outer: 2}\n"
	  "actions: {n: {plan: sub/nested.yaml, for_each: [1, 2, 3], pool: outer}}",
	  "pools: {inner: 1}\n"
	  "actions: {a: {run: alone x, pool: inner}, b: {run: 'true', pool: outer}}",
	  .facts = "status=succeeded" },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
