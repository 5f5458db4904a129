#!/usr/bin/env bash
# Checks the direction of includes and the size of folders. docs/internals/architecture.md gives
# the layers.
set -euo pipefail
cd "$(dirname "$0")/.."

max_files=30
status=0

complain() {
  [[ -n $2 ]] || return 0
  printf '%s:\n%s\n' "$1" "$2" >&2
  status=1
}

includes_in() {
  grep -rnE --include='*.cc' --include='*.h' --include='*.c' '^#include' "$@" || (($? == 1))
}

# may_include FOLDER PATTERN: of the private headers, FOLDER sees only its own and those that match.
may_include() {
  local lines
  lines=$(includes_in "$1")
  complain "$1 may include only its own headers and $2" \
    "$(grep -E '"(lib|importer|python|tools|tests)/' <<<"$lines" | grep -vE "\"($1/|$2)" || true)"
}

below='lib/base/'
may_include lib/base "$below"
for layer in problem expr model store select plan api; do
  may_include "lib/$layer" "$below"
  below+="|lib/$layer/"
done
may_include lib/launch 'lib/base/'
may_include lib/onednn 'lib/base/'
may_include lib/opencl 'lib/(base|launch)/'
may_include lib/cuda 'lib/(base|launch|api/c)/'

# A backend is reached only through the headers that lie directly in importer/backends.
interface='importer/backends/[a-z_]*\.h'
may_include importer/writer "$below"
may_include importer/operations "$below"
may_include importer/readers "$below|importer/writer/"
may_include importer/inspect "$below|importer/(writer|readers)/"
may_include importer/tuner "$below|importer/(writer|readers|inspect|operations)/|$interface"
may_include python/binding "$below|lib/cuda/"
may_include importer/backends 'lib/|importer/'
offline="$below|importer/(writer|readers|inspect|operations|tuner)/|$interface"
may_include tools/report "$offline"
may_include tools/regtool "$offline|tools/report/"

device_headers='[<"](CL/|cuda|nvrtc|planreg/(opencl|cuda|planreg_cuda|onednn))'
complain "Only launchers, backends and the Python extension may include a device's headers" "$(
  {
    includes_in lib importer python tools/regtool tools/report |
      grep -vE '^(lib/(opencl|cuda|onednn)|importer/backends/[a-z_]*|python/binding)/'
  } | grep -E "$device_headers" || true
)"

complain "These folders have over $max_files files" "$(
  find lib importer kernels python tools tests docs -type f -not -path '*/seeds/*' \
    -not -path '*/.*' -not -name '*.pyc' -printf '%h\n' | sort | uniq -c |
    awk -v most="$max_files" '$1 > most'
)"
exit "$status"
