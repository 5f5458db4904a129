#!/usr/bin/env bash
# Fails unless the shared libraries export exactly the functions that the public headers declare.
# Usage: tests/package/exports.sh INCLUDE_DIR LIBRARY...
set -euo pipefail
export LC_ALL=C
include_dir=$1
shift

# The oneDNN headers define all that they declare.
declared=$(find "$include_dir/planreg" -name '*.h' ! -name 'onednn*' -printf '#include <planreg/%P>\n' |
  clang++ -std=c++20 -I "$include_dir" -fsyntax-only -Xclang -ast-dump=json \
    -Xclang -ast-dump-filter=planreg -x c++ - |
  jq --raw-output --from-file "$(dirname "$0")/declared.jq" | c++filt | sort -u)
# The one absolute symbol is the name of the symbols' version.
exported=$(nm --dynamic --defined-only "$@" | awk 'NF == 3 && $2 != "A" {print $3}' |
  sed 's/@.*//' | c++filt | sort -u)

if ! diff <(echo "$declared") <(echo "$exported"); then
  echo "Lines with < are declared but not exported, and lines with > the reverse: see cmake/*.map." >&2
  exit 1
fi
if grep -E 'planreg::internal|schema::|fmt::|flatbuffers::' <<<"$exported"; then
  echo "These public functions name private types." >&2
  exit 1
fi
grep -q '^planreg_select$' <<<"$exported"
echo "The libraries export the $(wc -l <<<"$exported") functions of the headers, and nothing else."
