#!/usr/bin/env bash
# Runs the conformance program, the only argument, under oclgrind's race and bounds checks.
# oclgrind reports in its log and not in its exit status.
set -euo pipefail
log=$(mktemp)
trap 'rm -f "$log"' EXIT
PLANREG_MEMORY_CHECKER=1 PLANREG_TEST_DEVICE=Oclgrind \
  oclgrind --data-races --num-threads 1 --local-mem-size 49152 --log "$log" "$1" "[families]"
head -n 60 "$log"
[[ ! -s $log ]]
