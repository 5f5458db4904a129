#!/usr/bin/env bash
# Installs and tests the Python package. It needs no GPU.
# Usage: python/check.sh BUILD_FOLDER, where that holds a finished build with the tests.
set -euo pipefail
build=$(realpath "${1:?name the folder of a finished build}")
cd "$(dirname "$0")/.."
root=$PWD
source tools/setup.sh
install_build_packages
install_packages python3-dev python3-venv git clang-tidy clang-format-14

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=1 OMP_NUM_THREADS=1
environment=$build/python-environment
python=$environment/bin/python

step "python: install from a git URL, and fetch PyTorch meanwhile"
[[ -x $python ]] || python3 -m venv "$environment"
# Triton's interpreter fails on loops under NumPy 2.4.
"$python" -m pip install --no-compile torch==2.11.0 triton==3.6.0 'numpy<2.4' pytest==9.2.0 \
  nanobind==3.1.0 &
fetching=$!
# A repository of the working tree, so that uncommitted changes are tested too.
git init --quiet "$work/source"
git ls-files -z --cached --others --exclude-standard |
  tar --null --files-from - --ignore-failed-read -cf - | tar -xf - -C "$work/source"
git -C "$work/source" add --all
git -C "$work/source" -c user.name=check -c user.email=check@invalid commit --quiet -m Check
python3 -m venv "$work/from-git"
"$work/from-git/bin/pip" wheel --wheel-dir "$work/plain" "git+file://$work/source" \
  --config-settings cmake.define.PLANREG_WERROR=ON
"$work/from-git/bin/pip" install "$work"/plain/*.whl
(cd "$work" && from-git/bin/python -c "
import planreg
print(planreg.Selector(planreg.shipped_registry()).select('matmul 100x300:300x200').kernel)")
wait "$fetching"

step "python: lint the binding, and make the self-contained wheel meanwhile"
python/wheel.sh "$work/wheel" "$build" "$work"/plain/*.whl >"$work/wheel.log" 2>&1 &
packing=$!
clang-format-14 --dry-run --Werror python/binding/*
mapfile -t includes < <("$python" -c "
import nanobind, sysconfig
for folder in nanobind.include_dir(), sysconfig.get_path('include'): print('-isystem' + folder)")
printf '#include "%s"  // NOLINT\n' "$root"/python/binding/*.cc >"$work/binding.cc"
clang-tidy --quiet --config-file .clang-tidy --header-filter python/binding "$work/binding.cc" -- \
  -w -std=c++20 -I"$root" -Ilib/include -Ilib/cuda/include -Iimporter/writer/include \
  "${includes[@]}" -DPLANREG_VERSION='""'
wait "$packing" || { cat "$work/wheel.log" && false; }

step "python: test the self-contained wheel outside the checkout"
"$python" -m pip install --force-reinstall "$work"/wheel/*.whl
cp -r python/tests pyproject.toml "$work"
cd "$work"
site=$("$python" -c "import sysconfig; print(sysconfig.get_path('platlib'))")
outside=$(ldd "$site"/planreg/_core*.so "$site/planreg.scripts/regtool" | grep '=>' |
  grep -vE "=> $site/|lib(c|m|z|dl|rt|pthread|stdc\+\+|gcc_s)\.so" || true)
if [[ -n $outside ]]; then
  printf 'The wheel lacks these:\n%s\n' "$outside" >&2
  exit 1
fi
"$environment/bin/regtool" query "$site/planreg/hopper.planreg" 'matmul 100x300:300x200'
PLANREG_STAND_IN=$build/stand_in "$python" -m pytest --quiet tests
