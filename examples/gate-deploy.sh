#!/bin/sh
# Asks for approval and waits. Needs curl and jq.
#
#   INBOX_URL=http://127.0.0.1:8000 INBOX_KEY=... ./gate-deploy.sh "Deploy 1.4" group:on-call && ./deploy
#
# Exits with 0 if approved, 1 if rejected, 2 if nobody decided within the hour, 3 if cancelled, and 4 on any error.
set -u

call() {
  path=$1
  shift
  curl --silent --show-error --fail-with-body --retry 10 --retry-connrefused "$INBOX_URL$path" \
    --header "Authorization: Bearer $INBOX_KEY" --header 'Content-Type: application/json' "$@"
}

fail() {
  printf '%s\n' "$1" >&2
  exit 4
}

request=$(jq --null-input --arg title "$1" --arg group "$2" \
  '{workflowId: "approval", inputs: {title: $title, approverGroupRefs: [$group], timeoutMs: 3600000}}') || exit 4
# With this key, a retried request cannot ask twice.
once="Idempotency-Key: $(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
reply=$(call /runs --header "$once" --data "$request") || fail "$reply"
run=$(printf %s "$reply" | jq --raw-output .statusUrl)

after=0
until [ "$(printf %s "$reply" | jq .done)" = true ]; do
  reply=$(call "/api$run/updates?after=$after") || fail "$reply"
  after=$(printf %s "$reply" | jq .after)
done

outcome=$(printf %s "$reply" | jq --raw-output '.approvals[-1].status')
echo "$outcome"
case $outcome in
  granted | overridden) exit 0 ;;
  rejected | changes_requested) exit 1 ;;
  timeout) exit 2 ;;
  cancelled) exit 3 ;;
  *) exit 4 ;;
esac
