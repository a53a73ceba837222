# Install a database on three nodes, and roll back if anything fails.
# The commands only print and sleep, so this is safe to run:
#
#   dagring run cluster-install.yaml
#   BROKEN=db2 dagring run cluster-install.yaml     # see the rollback

env:
  RELEASE: "4.2"

pools:
  nodes: 2 # touch at most two nodes at once

actions:
  lock:
    summary: Keep other operators out
    run: echo "locked the cluster"

  fetch:
    summary: Download the release
    run: sleep 0.3; echo "fetched release $RELEASE"
    retry: {attempts: 3, delay: 500ms}

  install:
    summary: Install the packages
    for_each: [db1, db2, db3]
    run: |
      echo "unpacking $RELEASE on $ITEM"
      sleep 0.4
      if [ "$ITEM" = "${BROKEN-}" ]; then
        echo "no space left on $ITEM" >&2
        exit 7
      fi
    require: [lock, fetch]
    pool: nodes
    timeout: 5m

  configure:
    summary: Write the configuration, which exits 3 if it was already right
    run: sleep 0.1; echo "wrote the configuration"
    require: install
    unchanged_exit: 3

  restart:
    summary: Restart the servers
    run: sleep 0.2
    on_change: configure
    timeout: 5m

  smoke:
    plan: cluster-smoke.yaml
    require: restart

  rollback:
    summary: Go back to the previous release
    run: sleep 0.2; echo "restored the previous release"
    on_failure: [install, configure, restart, smoke]

  unlock:
    run: echo "unlocked the cluster"
    require: lock
    after: rollback
    cleanup: true
