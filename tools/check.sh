#!/usr/bin/env bash
# Builds planreg and runs its tests, or runs the named stages. Each installs the packages it lacks.
# Usage: tools/check.sh [STAGE...]. docs/internals/testing.md describes the stages.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/setup.sh

all_stages=(build test format layout scripts tidy sanitize package python guide release)
jobs=$(nproc)

list_sources() {
  find lib importer tools tests -name '*.cc' -o -name '*.c' -o -name '*.h' | sort
}

install_test_packages() {
  install_build_packages
  install_packages catch2 pocl-opencl-icd oclgrind libsqlite3-dev libclblast-dev parallel
  if command -v nvcc >/dev/null; then install_packages clang-14 libclc-14; fi
}

check_build() {
  install_test_packages
  configure -DPLANREG_WERROR=ON -DPLANREG_BUILD_TESTS=ON
  cmake --build build --parallel "$jobs"
}

check_test() {
  local status=0
  ctest --test-dir build --parallel "$jobs" --output-on-failure --no-tests=error || status=$?
  grep '^SKIPPED' build/Testing/Temporary/LastTest.log | sort -u || true
  return "$status"
}

# Versions of clang-format disagree, and both Debian 12 and Ubuntu 24.04 have this one.
check_format() {
  install_packages clang-format-14
  { list_sources && find kernels tools tests -name '*.cu' -o -name '*.cuh'; } |
    xargs clang-format-14 --dry-run --Werror
}

check_layout() {
  tools/check_layout.sh
}

check_scripts() {
  local environment=$PWD/build/python-linters
  install_packages shellcheck python3-venv
  find python tools tests -name '*.sh' -exec shellcheck --external-sources .ci/run {} +
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0
  "$environment/bin/ruff" format --check python tools tests
  "$environment/bin/ruff" check python tools tests
  "$environment/bin/mypy"
}

# clang-tidy reads the build's translation units, which include the sources as if they were headers.
check_tidy() {
  local unread
  install_packages clang-tidy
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

check_sanitize() {
  local preset fixed_addresses=()
  install_test_packages
  # GCC 12's sanitizers can fail at start-up under the address randomisation of recent kernels.
  if setarch -R true 2>/dev/null; then fixed_addresses=(setarch -R); fi
  for preset in tsan asan; do
    cmake --preset "$preset" --log-level=WARNING >/dev/null
    cmake --build --preset "$preset" --parallel "$jobs"
    "${fixed_addresses[@]}" ctest --preset "$preset" --parallel "$jobs" --no-tests=error
  done
}

check_package() {
  install_packages dpkg-dev file git clang jq
  tests/package/run.sh build
}

check_python() {
  python/check.sh build
}

check_guide() {
  install_packages python3
  tests/guide/links.py README.md docs/*/*.md
  tests/guide/run.py docs/guide/*.md
}

# The shipped registries may lag behind the kernels between releases, and a build that compiles each
# source alone takes too long for every commit.
check_release() {
  build/bin/regtool_test '[release]'
  cmake -S . -B build-release -G Ninja --log-level=WARNING -DPLANREG_WERROR=ON \
    -DCMAKE_CXX_FLAGS_RELEASE= >/dev/null
  cmake --build build-release --parallel "$jobs"
}

(($# > 0)) || set -- build test
for stage; do
  if ! declare -F "check_$stage" >/dev/null; then
    echo "check.sh: unknown stage '$stage'; the stages are: ${all_stages[*]}" >&2
    exit 2
  fi
done
for stage; do
  step "$stage"
  ("check_$stage")
done
step "all passed"
