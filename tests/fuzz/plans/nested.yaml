pools: {p: 1, q: 2}
goal: b
actions:
  a: {plan: 1, pool: p, for_each: [x, y], env: &e {A: b}, emits: e, wave: 1}
  b: {require_any: [a, c], wants: e, env: {<<: *e}, resume: only, kind: Role, sleep: 1m2s}
  c: {require_in: a, run: [a, b], dir: d, cost: 1, retry: {attempts: 2, jitter: 0.5, factor: 2, max_delay: 1, permanent_exit: [1]}}
  d: {on_failure: b, on_change: c, after: a, cleanup: true}
stop_on_error: true
actions: {a: {pool: q, plan: 2}}
{"actions": {"\ud83d\ude80": {"run": null}}}
