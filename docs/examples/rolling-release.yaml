# Roll a release over 30 hosts, five at a time. A host is a file in /tmp/fleet, so this is safe:
#
#   dagring run rolling-release.yaml -j5 VERSION=2 --journal j   # kill -9 it, and run it again
#   dagring run rolling-release.yaml -j5 VERSION=3 BROKEN='web07 web08 web09 web12'   # rolls back
params: {VERSION: "2", FLEET: /tmp/fleet, BROKEN: ""}
default: verify
actions:
  hosts:
    summary: List the hosts, which begin at version 1
    run: mkdir -p "$FLEET"; seq -f web%02g 30
    output: HOSTS
  deploy:
    summary: Switch each host to the release
    require: hosts
    for_each_line: HOSTS
    batch: 5
    max_failures: 10%
    unchanged_exit: 3
    run: |
      cd "$FLEET"; [ -e "$ITEM" ] || echo 1 >"$ITEM"
      [ "$(cat "$ITEM")" != "$VERSION" ] || exit 3
      case " $BROKEN " in *" $ITEM "*) echo "no space left"; exit 7 ;; esac
      sleep 0.2; cp "$ITEM" "$ITEM.before-$VERSION"
      echo "$VERSION" >"$ITEM.next"; mv "$ITEM.next" "$ITEM"
  verify:
    summary: Count the hosts on each version
    require: deploy
    run: cd "$FLEET"; sort web?? | uniq -c
  rollback:
    summary: Switch back the hosts that changed
    on_failure: [deploy, verify]
    for_each_line: CHANGED_ITEMS
    run: cd "$FLEET"; [ ! -e "$ITEM.before-$VERSION" ] || mv "$ITEM.before-$VERSION" "$ITEM"
