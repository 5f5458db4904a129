# shellcheck shell=bash
# What quickstart.sh and check.sh share. They source it from the repository's root.

step() {
  printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}

# Installs those of the given Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so these must be installed already: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -x installed >/dev/null || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One unreachable source fails the update, and need not fail the installation.
  [[ -n ${lists_are_fresh:-} ]] || "${as_root[@]}" apt-get -qq update || true
  lists_are_fresh=yes
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" >/dev/null
}

install_build_packages() {
  install_packages cmake ninja-build g++ pkg-config liblmdb-dev libflatbuffers-dev \
    flatbuffers-compiler libxxhash-dev libdnnl-dev ocl-icd-opencl-dev opencl-clhpp-headers \
    libcli11-dev libfmt-dev libtomlplusplus-dev nlohmann-json3-dev libcsv-dev libonnx-dev \
    libprotobuf-dev
}

# Configures with one translation unit for each target, which compiles several times faster.
configure() {
  cmake --preset release --log-level=WARNING -DCMAKE_UNITY_BUILD=ON \
    -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 "$@" >/dev/null
}
