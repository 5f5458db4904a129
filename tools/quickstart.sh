#!/usr/bin/env bash
# Installs what is missing, builds regtool, makes a small ResNet-50 registry on the best device, and
# then queries and runs a layer that the registry has never seen.
# Usage: tools/quickstart.sh [BUDGET], where BUDGET is the time for the registry: 60s by default.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

budget=${1:-60s}
registry=build/resnet50.planreg
new_layer='conv mb3ic96ih20oc160kh3ph1'

show_and_run() {
  local word line='$'
  for word in "$@"; do
    [[ $word == *' '* ]] && line+=" '$word'" || line+=" $word"
  done
  echo "$line"
  "$@"
}

step "Installing packages"
install_build_packages

step "Building regtool"
if [[ -f build/build.ninja ]]; then configure; else configure -DPLANREG_BUILD_TESTS=OFF; fi
cmake --build build --target regtool --parallel "$(nproc)"

step "Looking for an OpenCL device"
if ! build/bin/regtool devices >/dev/null 2>&1; then
  echo "There is none, so kernels will run on the CPU, through PoCL."
  install_packages pocl-opencl-icd
fi
show_and_run build/bin/regtool devices

step "Building a registry"
show_and_run build/bin/regtool build -o "$registry" --workload tools/workloads/resnet50.txt \
  --budget "$budget"

step "Ranking kernels for a new layer"
show_and_run build/bin/regtool query "$registry" "$new_layer" --top 3

step "Running the best one, and checking it against oneDNN"
show_and_run build/bin/regtool run "$registry" "$new_layer" --check

printf '\nTo see what the registry holds: build/bin/regtool dump %s\n' "$registry"
