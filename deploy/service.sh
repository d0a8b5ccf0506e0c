#!/usr/bin/env bash
# Usage: service.sh NAME READY COMMAND...
# Start COMMAND in the background, in place of an earlier one of that name, and wait until it prints READY.
set -euo pipefail
source "$(dirname "$(realpath "$0")")/environment.sh"
name=$1 ready=$2 program=$(command -v "$3")
shift 3
mkdir -p ~/occray-services
log=~/occray-services/$name.log
daemon=(/sbin/start-stop-daemon --quiet --pidfile ~/occray-services/"$name".pid --user "$(id -u)")

"${daemon[@]}" --stop --oknodo --retry 60
ulimit -n "$(ulimit -Hn)"
: > "$log"
PYTHONUNBUFFERED=1 "${daemon[@]}" --start --background --make-pidfile --output "$log" --startas "$program" -- "$@"
until grep -qF "$ready" "$log"; do
    sleep 1
    "${daemon[@]}" --status || { cat "$log"; exit 1; }
done
