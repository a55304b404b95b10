#!/bin/sh
# A growth curve analysis with curl alone.   Usage: sh gca.sh ../data/target_looks.csv
set -eu
url=${TIMECOURSE_URL:-http://127.0.0.1:8000}

# Saves the reply in the file that is named first, or prints the service's reason for refusing.
ask() {
  file=$1 && shift
  curl -sS --fail-with-body -o "$file" -H "Prefer: wait=30" -H "Authorization: Bearer ${TIMECOURSE_KEY:-}" "$@" ||
    { cat "$file" >&2 && exit 1; }
}
# The first text field of this name in a reply. With jq installed, use `jq -r .id job.json`.
field() { grep -o "\"$1\":\"[^\"]*" "$2" | head -n 1 | cut -d '"' -f 4; }

ask dataset.json --data-binary "@$1" "$url/v1/datasets"

ask job.json -H "Content-Type: application/json" "$url/v1/analyses/gca" -d '{
  "dataset": "'"$(field id dataset.json)"'",
  "outcome": "Proportion", "time": "Time", "participant": "Subject", "conditions": ["Frequency", "Cohort"]
}'
job=$url/v1/jobs/$(field id job.json)
while field status job.json | grep -Eq "queued|running"; do ask job.json "$job"; done
[ "$(field status job.json)" = succeeded ] || { cat job.json >&2 && exit 1; }

ask report.html "$job/report"
ask effects.csv "$job/tables/effects.csv"
cat effects.csv
