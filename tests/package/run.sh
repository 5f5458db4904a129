#!/usr/bin/env bash
# Packages a finished build, and uses it from outside the checkout as a user would.
# Usage: tests/package/run.sh BUILD_DIR
set -euo pipefail

if [[ $# != 1 || ! -f $1/CPackConfig.cmake ]]; then
  echo "usage: $0 BUILD_DIR, which holds a finished build with PLANREG_INSTALL on" >&2
  exit 2
fi
build=$(realpath "$1")
tests=$(dirname "$(realpath "$0")")
checkout=$(realpath "$tests/../..")
work=$(mktemp -d)
cd "$work"

as_root=()
((EUID == 0)) || as_root=(sudo --non-interactive)
is_ours_to_remove=no
# cpack overwrites the list of files that an earlier `cmake --install` left, so that is set aside.
manifest=$build/install_manifest.txt
without_devices=(-DCMAKE_DISABLE_FIND_PACKAGE_{OpenCL,dnnl,ONNX,Protobuf}"=ON")

step() { printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Shows a command's output only if it fails. The output stays in `log` until the next call.
quietly() {
  "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "$*"; }
}

# expect PATTERN COMMAND...: the command must succeed, and print a match.
expect() {
  quietly "${@:2}"
  grep -qE -- "$1" "$work/log" || { cat "$work/log" >&2 && fail "no '$1' from: ${*:2}"; }
}

# expect_none PATTERN COMMAND...: the command must succeed, and print no match.
expect_none() {
  quietly "${@:2}"
  if grep -E -- "$1" "$work/log" >&2; then fail "'$1' from: ${*:2}"; fi
}

refuses() { ! "$@"; }

apt_get() {
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    -o APT::Get::AutomaticRemove=false "$@"
}

clean_up() {
  local status=$?
  if [[ $is_ours_to_remove == yes ]] && ! apt_get purge planreg >/dev/null; then
    echo "The test's package is still installed. As root, run: apt-get purge planreg" >&2
    status=1
  fi
  [[ ! -e $manifest.kept ]] || mv -f "$manifest.kept" "$manifest"
  rm -rf "$work"
  exit "$status"
}
trap clean_up EXIT

make_package() {
  local file
  [[ ! -e $manifest ]] || mv -f "$manifest" "$manifest.kept"
  (umask 077 && quietly cpack --config "$build/CPackConfig.cmake" -B "$work/package")
  deb=$(echo "$work"/package/planreg_*.deb)
  expect_none '^.{7}-' dpkg-deb --contents "$deb" # Everyone can read it, whatever the umask.
  for file in liblmdb libfmt libdnnl libopencl libonnx; do
    expect "$file" dpkg-deb --field "$deb" Depends
  done
  # Containers often drop documents when they install, so these are looked for in the archive.
  dpkg-deb --extract "$deb" "$work/unpacked"
  diff --recursive "$checkout/docs" "$work/unpacked/usr/share/doc/planreg/docs"
  for file in "$checkout"/tools/registries/*.planreg; do
    [[ ! -e $file ]] || cmp "$file" "$work/unpacked/usr/share/planreg/${file##*/}"
  done
  examples=$work/unpacked/usr/share/doc/planreg/tools/examples
}

# Prints why the package cannot be installed for real, if it cannot.
find_obstacle() {
  if dpkg-query --show --showformat='${db:Status-Status}\n' planreg 2>/dev/null |
    grep -vx not-installed >/dev/null; then
    echo "a planreg package is there already"
  elif pkg-config --exists planreg || compgen -G '/usr/include/planreg' >/dev/null ||
    [[ -e /usr/bin/regtool ]]; then
    echo "planreg or a regtool is there already"
  elif ! "${as_root[@]}" true 2>/dev/null; then
    echo "that needs root, or sudo with no password"
  fi
}

install_package() {
  local obstacle
  obstacle=$(find_obstacle)
  if [[ -z $obstacle ]]; then
    is_ours_to_remove=yes
    quietly apt_get install --no-install-recommends --no-remove "$deb"
    root=
  else
    echo "SKIPPED installing with apt, since $obstacle. The package is unpacked in a temporary root."
    root=$work/unpacked
  fi
  libraries=$root$(dpkg-deb --contents "$deb" | sed -n 's|.* \.\(/.*\)/libplanreg\.so ->.*|\1|p')
  if [[ -n $root ]]; then
    export CMAKE_PREFIX_PATH=$root/usr PKG_CONFIG_PATH=$libraries/pkgconfig
  fi
}

check_libraries() {
  local name
  for name in libplanreg libplanreg_opencl; do
    expect "SONAME +$name\.so\.[0-9]+$" objdump --private-headers "$libraries/$name.so"
  done
  expect_none 'OpenCL|dnnl|onnx|protobuf' ldd "$libraries/libplanreg.so"
  expect_none 'not found|undefined symbol' ldd -r "$libraries/libplanreg_opencl.so"
  expect_none 'libplanreg' ldd "$build/bin/regtool"
  "$tests/exports.sh" "$root/usr/include" "$libraries"/libplanreg{,_opencl}.so
}

use_regtool() {
  local regtool=$root/usr/bin/regtool
  quietly "$regtool" build -o softmax.planreg --family "$examples/softmax" --budget 4s
  expect '"kernel": ?"softmax' "$regtool" query softmax.planreg 'softmax rows37cols1000' --json
}

configure_installed() {
  cmake -S "$tests/installed" -B installed -G Ninja -DEXAMPLES="$examples" -DCOMPONENTS="$1" "${@:2}"
}

use_find_package() {
  quietly configure_installed 'planreg;writer' "${without_devices[@]}" \
    -DCMAKE_DISABLE_FIND_PACKAGE_{fmt,FlatBuffers,PkgConfig}=ON
  expect "^planreg_DIR:PATH=$libraries/cmake/planreg$" cat installed/CMakeCache.txt
  expect "'opencl' is missing" refuses configure_installed opencl
  expect "'vulkan' is missing" refuses configure_installed vulkan

  quietly configure_installed 'planreg;writer;opencl;onednn' -U 'CMAKE_DISABLE_FIND_PACKAGE_*'
  quietly cmake --build installed --parallel "$(nproc)"
  expect 'predicted' installed/own_kernels own_kernels.planreg
  expect 'ns, modelled' installed/lookup own_kernels.planreg
  expect 'correct$' installed/run_softmax softmax.planreg
  expect '^oneDNN [0-9]' installed/onednn_version
}

use_pkg_config() {
  local flags
  read -ra flags <<<"$(pkg-config --cflags --libs planreg)"
  quietly cc -std=c11 "$examples/lookup.c" "${flags[@]}" -o lookup
  expect 'ns, modelled' env LD_LIBRARY_PATH="${root:+$libraries}" ./lookup own_kernels.planreg
  expect '-lplanreg_opencl .*-lOpenCL' pkg-config --libs planreg-opencl
  expect '-lplanreg' pkg-config --libs planreg-writer
  expect '-lplanreg' pkg-config --libs planreg-cuda
  expect '-lplanreg' pkg-config --libs planreg-onednn
}

# The first release's C tests are compiled with its own headers, as a binary of that time was. Its
# C++ examples need only compile and work with today's.
use_released_programs() {
  local release=420eca7 flags program
  if ! git -C "$checkout" cat-file -e "$release" 2>/dev/null; then
    [[ -z ${CI:-} ]] || fail "the checkout lacks commit $release"
    echo "SKIPPED the released programs, since the checkout lacks commit $release"
    return
  fi
  mkdir released
  cd released
  git -C "$checkout" archive "$release" {lib,importer}/include lib/base tests/c tools/examples | tar -x
  # That release refused a size of 0 and a ninth key, and its test expects those two errors.
  sed -i 's/dimensions\[9\] = {{"rows"/dimensions[33] = {{"2rows"/; s/dimensions, 9,/dimensions, 33,/
          s/"not 9"/"not 33"/' tests/c/problem_test.c
  echo "Not a registry" >CTestTestfile.cmake # Those tests open this file of CMake's.
  read -ra flags <<<"$(pkg-config --cflags --libs planreg-opencl fmt)"
  quietly cc -std=c11 -c -I. -I{lib,importer}/include "-DFIXTURE_DIR=\"$PWD\"" tests/c/*_test.c \
    tests/c/{check,fixtures}.c
  quietly c++ -std=c++20 -c -I. tests/c/*.cc tools/examples/{own_kernels,run_softmax}.cc "${flags[@]}"
  quietly c++ {writer_test,fixtures,product_registry,check,allocation_hooks}.o "${flags[@]}" -o writer
  quietly c++ {lookup,problem,selection,misuse,hot_path}_test.o {check,allocation_hooks}.o \
    "${flags[@]}" -pthread -o lookup
  for program in own_kernels run_softmax; do
    quietly c++ "$program.o" "${flags[@]}" -o "$program"
  done
  for program in writer lookup 'own_kernels own.planreg' 'run_softmax ../softmax.planreg'; do
    LD_LIBRARY_PATH=${root:+$libraries} quietly bash -c "./$program"
  done
  cd ..
}

# The repository is a copy of the working tree, which need not be committed or even a git checkout.
use_fetch_content() {
  # shellcheck disable=SC2046  # Each name is one word.
  unset $(git rev-parse --local-env-vars)
  export GIT_CONFIG_GLOBAL=/dev/null
  mkdir repository
  cp -R "$checkout"/{CMakeLists.txt,cmake,docs,importer,kernels,lib,schema,tests,tools} repository
  git -C repository init --quiet --initial-branch=main
  git -C repository add --all
  git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet -m Copy

  quietly cmake -S "$tests/fetched" -B fetched -G Ninja -DREPOSITORY="file://$work/repository" \
    -DREGISTRY="$work/own_kernels.planreg" "${without_devices[@]}"
  expect_none 'planreg_writer' cmake --build fetched --parallel "$(nproc)"
  expect 'ns, modelled' fetched/lookup own_kernels.planreg
  expect_none '/CL/|/dnnl|/onnx/|/protobuf/' ninja -C fetched -t deps
  expect_none 'OpenCL|dnnl|onnx|libplanreg' ldd fetched/lookup

  # The parent's own flags, tests and installed files are all that there are.
  expect_none ' -[Wf]' bash -c "ninja -C fetched -t commands lookup | grep 'CMakeFiles/lookup.dir.* -c '"
  expect 'failed out of 1$' ctest --test-dir fetched
  quietly cmake --install fetched --prefix "$work/parent"
  [[ $(find parent ! -type d) == parent/bin/lookup ]] || fail "planreg added to its parent's install"
  if compgen -G 'fetched/CPack*' || [[ -e fetched/compile_commands.json ]]; then
    fail "planreg wrote to its parent's build folder"
  fi

  quietly cmake -S repository -B lookup-only -G Ninja -DPLANREG_BUILD_IMPORTER=OFF \
    "${without_devices[@]}"
}

for part in make_package install_package check_libraries use_regtool use_find_package \
  use_pkg_config use_released_programs use_fetch_content; do
  step "${part//_/ }"
  "$part"
done
step "the package works"
