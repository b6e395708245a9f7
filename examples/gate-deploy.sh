#!/bin/sh
# Runs a command once, if a group approves a plan and the plan has not changed since.
#
#   INBOX_URL=http://127.0.0.1:8000 INBOX_KEY=... ./gate-deploy.sh "Deploy 1.4" on-call plan.txt ./deploy plan.txt
#
# Killed and run again, it finds its request again. `openwop-gate ask --help` lists the exit codes.
set -eu
title=${1:?title} group=${2:?group} plan=${3:?plan}
shift 3
exec openwop-gate ask --title="$title" --group="$group" --file="$plan" --decide-within 1h -- "$@"
