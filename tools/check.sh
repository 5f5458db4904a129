#!/usr/bin/env bash
# Installs what is missing, builds with warnings as errors, and runs every linter and test.
# Usage: tools/check.sh [STAGE...], to run only some of the stages below.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

all_stages=(format scripts build tidy test sanitize package)
jobs=$(nproc)

list_sources() {
  find lib importer tools tests -name '*.cc' -o -name '*.c' -o -name '*.h' | sort
}

# Versions of clang-format disagree, and both Debian 12 and Ubuntu 24.04 have this one.
check_format() {
  list_sources | xargs clang-format-14 --dry-run --Werror
}

check_scripts() {
  local environment=$PWD/build/python-linters
  find tools tests -name '*.sh' -exec shellcheck --external-sources .ci/run {} +
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
  cd tools/bench
  "$environment/bin/ruff" format --check
  "$environment/bin/ruff" check
  "$environment/bin/mypy"
}

check_build() {
  configure -DPLANREG_WERROR=ON -DPLANREG_BUILD_TESTS=ON
  cmake --build build --parallel "$jobs"
}

# clang-tidy reads the build's translation units, which include the sources as if they were headers.
check_tidy() {
  local unread
  unread=$(comm -23 <(list_sources) \
    <(ninja -C build -t deps | sed -n 's/^    //p' | sort -u |
      (cd build && xargs -d '\n' realpath -m --relative-to=..) | sort -u))
  if [[ -n $unread ]]; then
    printf 'These are not in the build, so clang-tidy would miss them:\n%s\n' "$unread" >&2
    return 1
  fi
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' build/compile_commands.json | sort -u |
    xargs -d '\n' -n 1 -P "$jobs" clang-tidy -p build --quiet --extra-arg=-w
}

check_test() {
  local status=0
  ctest --test-dir build --parallel "$jobs" --output-on-failure --no-tests=error || status=$?
  grep '^SKIPPED' build/Testing/Temporary/LastTest.log | sort -u || true
  return "$status"
}

check_sanitize() {
  local preset fixed_addresses=()
  # GCC 12's sanitizers can fail at start-up under the address randomisation of recent kernels.
  if setarch -R true 2>/dev/null; then fixed_addresses=(setarch -R); fi
  for preset in tsan asan; do
    cmake --preset "$preset" --log-level=WARNING >/dev/null
    cmake --build --preset "$preset" --parallel "$jobs"
    "${fixed_addresses[@]}" ctest --preset "$preset" --parallel "$jobs" --no-tests=error
  done
}

check_package() {
  tests/package/run.sh build
}

stages=("${@:-${all_stages[@]}}")
for stage in "${stages[@]}"; do
  if ! declare -F "check_$stage" >/dev/null; then
    echo "check.sh: unknown stage '$stage'; the stages are: ${all_stages[*]}" >&2
    exit 2
  fi
done

step "packages"
install_build_packages
install_packages catch2 pocl-opencl-icd oclgrind libsqlite3-dev \
  libclblast-dev clang-format-14 clang-tidy shellcheck python3-venv parallel \
  dpkg-dev file git clang jq

for stage in "${stages[@]}"; do
  step "$stage"
  ("check_$stage")
done
step "all passed"
