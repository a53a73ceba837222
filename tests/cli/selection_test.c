/* Naming actions and items, --only and "default". */
#include "support/cli.h"

#define DEPLOY                                                                                     \
	"actions:\n"                                                                               \
	"  lock: {run: note lock}\n"                                                               \
	"  install: {for_each: [x, y], run: note install $ITEM, require: lock, pool: one}\n"       \
	"  configure: {run: note configure; exit 3, unchanged_exit: 3, require: install}\n"        \
	"  restart: {run: note restart, on_change: configure}\n"                                   \
	"  rollback: {run: note rollback, on_failure: [install, restart]}\n"                       \
	"  alert: {run: note alert, require: rollback}\n"                                          \
	"  unlock: {run: note unlock, require: lock, after: alert, cleanup: true}\n"               \
	"pools: {one: 1}\n"

static const struct cli_case cases[] = {
	{ "a selection takes what it requires, and not what it only follows",
	  "actions:\n"
	  "  out: {}\n"
	  "  r: {}\n  any: {}\n  in: {require_in: chosen}\n  a: {}\n  c: {}\n  f: {}\n"
	  "  e: {emits: event}\n"
	  "  deep: {}\n  low: {wave: 1, require: deep}\n  same: {wave: 2}\n"
	  "  chosen: {require: r, require_any: any, after: a, on_change: c, on_failure: f, wants: "
	  "event}\n"
	  "  late: {wave: 2}\n"
	  "  later: {after: chosen}\n",
	  .script = RUN "chosen late",
	  .states = "r:succeeded any:succeeded in:succeeded c:succeeded e:succeeded deep:succeeded "
		    "low:succeeded chosen:succeeded late:succeeded" },
	{ "asking for the rollback runs the rollback", DEPLOY, .script = RUN "rollback",
	  .log = "rollback alert" },
	{ "and so does asking for what requires it", DEPLOY, .script = RUN "install/x alert",
	  .log = "lock install x rollback alert unlock" },
	{ "a named action runs although nothing changed", DEPLOY, .script = RUN "restart install/y",
	  .log = "lock install y configure restart unlock", .facts = "rollback.state=skipped" },
	{ "or nothing is resumed", "actions: {a: {run: note a, resume: only}}", .script = RUN "a",
	  .log = "a" },
	{ "or the goal has ended", "goal: a\nactions: {a: {}, b: {run: note b, require: a}}",
	  .script = RUN "b", .log = "b" },
	{ "a rollback's wave selects nothing, and no wave selects a rollback",
	  "actions: {a: {run: note a, wave: 0}, other: {}, undo: {run: note undo, on_failure: "
	  "other, wave: 1}, b: {wave: 2}}",
	  .script = RUN "undo; " RUN "b", .log = "undo a" },
	{ "nor does a choice",
	  "actions: {a: {}, b: {}, undo: {on_failure: b}, c: {require_any: [a, undo]}}",
	  .script = RUN "c", .states = "a:succeeded c:succeeded" },
	{ "a selection takes its cleanups, without their other targets",
	  "goal: other\n"
	  "actions:\n"
	  "  chosen: {run: exit 1}\n"
	  "  other: {emits: event}\n"
	  "  stop: {on_failure: [chosen, other]}\n"
	  "  restore: {require: [stop, other]}\n"
	  "  unlock: {cleanup: true, after: [chosen, other], wants: event}\n"
	  "  unrelated: {cleanup: true, after: other}\n",
	  .script = RUN "chosen", .status = 1,
	  .states = "chosen:failed stop:succeeded restore:succeeded unlock:succeeded" },
	{ "but none that would lose its condition",
	  "actions: {a: {}, b: {}, undo: {on_failure: b, after: a}, more: {require: [undo, a]}}",
	  .script = RUN "a", .states = "a:succeeded" },
	{ "--only", DEPLOY, .script = RUN "--only restart", .log = "restart",
	  .states = "restart:succeeded rollback:skipped alert:skipped" },
	{ "--only keeps the order, and the blocking, across what it leaves out",
	  "actions: {a: {run: exit 1}, b: {require: a}, c: {require: b}, d: {after: b, run: "
	  "'true'}}",
	  .script = RUN "--only a c d", .status = 1, .states = "a:failed c:blocked d:succeeded",
	  .shows = { "failed    a", "started   d" } },
	{ "--only with no name", DEPLOY, .script = RUN "--only", .status = 2, .log = "",
	  .shows = { "needs the name" } },
	{ "an item", DEPLOY, .script = RUN "--only install/y", .log = "install y" },
	{ "an item and its whole action", DEPLOY, .script = RUN "--only install/y install",
	  .log = "install x install y" },
	{ "an item that is not there", DEPLOY, .script = RUN "install/z", .status = 2, .log = "",
	  .shows = { "'install' has no item 'z'" } },
	{ "an action and an item that are spelt alike stay apart",
	  "actions: {a: {for_each: [b], run: note item}, a/b: {run: note action}, c/d: {}}",
	  .script = RUN "a/b; " RUN "'\"a/b\"'; " RUN "-n", .log = "item action",
	  .states = "a:succeeded a/b:succeeded \"a/b\":succeeded c/d:succeeded",
	  .facts = "a/b.parent=a; c/d.parent=null" },
	{ "default", DEPLOY "default: install", .script = RUN "; " RUN "rollback",
	  .log = "lock install x install y unlock rollback alert" },
	{ "a default keeps its conditions", DEPLOY "default: [restart]",
	  .facts = "restart.state=skipped" },
	{ "a nested plan runs its default", "actions: {n: {plan: sub/nested.yaml}}",
	  "default: a\nactions: {a: {}, destroy: {}}", .states = "n:succeeded n/a:succeeded" },
	{ "but all of it is checked", "actions: {n: {plan: sub/nested.yaml}}",
	  "default: a\nactions: {a: {}, b: {after: b}}", .status = 2, .shows = { "cycle" } },
	{ "an unknown default", DEPLOY "default: instal", .status = 2,
	  .shows = { "did you mean 'install'?" } },
	{ "an empty default", DEPLOY "default: []", .status = 2,
	  .shows = { "'default' is empty" } },
	{ "a rollback as the default", DEPLOY "default: alert", .status = 2, .log = "",
	  .shows = { "'alert' is for failures" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
