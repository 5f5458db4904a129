#!/usr/bin/env bash
# Makes a wheel that holds every library that it needs, and puts regtool on the PATH.
# Usage: python/wheel.sh OUTPUT_FOLDER [BUILD_FOLDER [PLAIN_WHEEL]]
# It takes regtool from BUILD_FOLDER and the package from PLAIN_WHEEL, and builds what is not given.
# PYTHON names the interpreter. From 3.12 on, the wheel serves all later versions too.
set -euo pipefail
if (($# < 1 || $# > 3)); then
  sed -n '2,5s/^# //p' "$0" >&2
  exit 2
fi
root=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
output=$1 build=${2:-$work/build} plain=${3:-}

"${PYTHON:-python3}" -m venv "$work/tools"
PATH=$work/tools/bin:$PATH
pip install --quiet --disable-pip-version-check auditwheel patchelf wheel

if (($# < 2)); then
  cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING -DPLANREG_BUILD_TESTS=OFF \
    -DPLANREG_INSTALL=OFF -DCMAKE_CXX_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
  cmake --build "$build" --target regtool
fi
if [[ -z $plain ]]; then
  pip wheel --quiet --disable-pip-version-check --wheel-dir "$work/plain" "$root"
  plain=$(echo "$work"/plain/*.whl)
fi

wheel unpack --dest "$work/unpacked" "$plain"
package=$(echo "$work"/unpacked/*)
install -D --strip "$build/bin/regtool" "$package/${package##*/}.data/scripts/regtool"
wheel pack --dest-dir "$work" "$package"
auditwheel repair --wheel-dir "$output" "$work"/*.whl
