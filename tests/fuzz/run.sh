#!/usr/bin/env bash
# Builds the fuzzer and runs its targets in turn, each from its seeds and what earlier runs kept.
# Usage: tests/fuzz/run.sh [SECONDS [TARGET...]]. The default is 600 seconds for each of the four.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A max_bytes=([problem]=512 [family]=2048 [readers]=2048 [records]=64)
seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || targets=(problem family readers records)
for target in "${targets[@]}"; do
  if [[ ! $seconds =~ ^[1-9][0-9]*$ || -z $target || -z ${max_bytes[$target]:-} ]]; then
    echo "usage: $0 [SECONDS [problem|family|readers|records]...]" >&2
    exit 2
  fi
done

cmake --preset fuzz --log-level=WARNING >/dev/null
cmake --build --preset fuzz

# Most inputs go through a file, and a published registry is flushed to its disk.
if [[ -z ${TMPDIR:-} && -w /dev/shm ]]; then export TMPDIR=/dev/shm; fi
# Clang 14's sanitizers can fail at start-up under the address randomisation of recent kernels.
fixed_addresses=()
if setarch -R true 2>/dev/null; then fixed_addresses=(setarch -R); fi

for target in "${targets[@]}"; do
  folder=$PWD/build-fuzz/runs/$target
  mkdir -p "$folder/corpus"
  dictionary=()
  if [[ -f tests/fuzz/$target.dict ]]; then dictionary=("-dict=tests/fuzz/$target.dict"); fi
  if ! "${fixed_addresses[@]}" build-fuzz/bin/planreg_fuzzer "--target=$target" "${dictionary[@]}" \
    "-max_total_time=$seconds" "-max_len=${max_bytes[$target]}" -timeout=20 \
    "-artifact_prefix=$folder/" "$folder/corpus" "tests/fuzz/seeds/$target" 2>"$folder/log"; then
    grep -v '^#[0-9]' "$folder/log" | tail -n 80 >&2
    echo "$target: failed; the input and the log are in $folder" >&2
    exit 1
  fi
  echo "$target: $(grep -E '^#[0-9]+\s+DONE' "$folder/log")"
done
