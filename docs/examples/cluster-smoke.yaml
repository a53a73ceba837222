# The checks that cluster-install.yaml ends with. They inherit its variables.

actions:
  ping:
    for_each: [db1, db2, db3]
    run: sleep 0.1; echo "$ITEM answers"

  query:
    run: echo "the cluster runs release ${RELEASE-unknown}"
    require: ping
