# shellcheck shell=bash
# What the other scripts share: installing packages and building. It is sourced, and everything
# that it prints goes to standard error, so that a script's own output can be piped.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=${TSRUN_BUILD_DIR:-$root/build}
source_dir=$root
cmake_options=()

# ccache comes with the first build, since to add it later would change every command.
build_packages=(g++ ccache make ninja-build cmake libcli11-dev nlohmann-json3-dev libboost-dev libyaml-dev
  zlib1g-dev libpng-dev libjpeg-dev libexif-dev libprotozero-dev libutf8proc-dev opencl-c-headers
  libwebp-dev libonig-dev libsndfile1-dev libsoxr-dev libeigen3-dev libre2-dev
  pkg-config python3-pip doctest-dev lowdown)
# The tests generate a German locale from the sources in `locales`, and open reports and drawings with
# the programs that users would. The second line is for tests/manual and the commands that it runs.
# shellcheck disable=SC2034 # The scripts that source this use it.
test_packages=(locales libonnx-testdata python3-pyqt6.qtwebengine qt6-qpa-plugins graphviz libxml2-utils
  python3-jsonschema python3-ruamel.yaml python3-venv zsh fish man-db time dataset-fashion-mnist
  libopenmpi-dev openmpi-bin)

say() { printf '%s\n' "$*" >&2; }

is_installed() { [[ $(dpkg-query -W -f='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]; }

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. The packages there are: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      say "Packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
      exit 1
    fi
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  # One broken third-party source should not stop an install that does not need it.
  "${as_root[@]}" apt-get update -qq >&2 </dev/null || say "apt-get update failed; trying without it."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
  # `build` then configures again, and finds what has come, such as MPI.
  rm -f "$build_dir/compile_commands.json"
}

# The packages that OpenCL still needs here: the ICD loader, and PoCL if there is no driver.
opencl_packages() {
  PATH=$PATH:/sbin ldconfig -p 2>/dev/null | grep 'libOpenCL\.so\.1' >/dev/null || echo ocl-icd-libopencl1
  compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null || echo pocl-opencl-icd
}

# Installs what the build needs, and any further packages that are given.
install_prerequisites() {
  local opencl
  mapfile -t opencl < <(opencl_packages)
  install_packages "${build_packages[@]}" "${opencl[@]}" "$@"
}

# Builds the given CMake targets. It is quiet, unless it fails or has a first build to announce.
build() {
  local log=$build_dir/last-build.log options=("${cmake_options[@]}")
  [[ ${CI:-} == true ]] && options+=(-DTSRUN_WERROR=ON)
  # Unlike Make, Ninja leaves no core idle between one target and the next.
  if [[ ! -f $build_dir/CMakeCache.txt ]] && command -v ninja >/dev/null; then options+=(-G Ninja); fi
  mkdir -p "$build_dir"
  [[ -x $build_dir/$1 ]] || say "Building $1 in $build_dir; the first build takes a few minutes."
  if ! {
    { [[ -f $build_dir/compile_commands.json && ${#options[@]} == 0 ]] ||
      cmake -S "$source_dir" -B "$build_dir" "${options[@]}"; } &&
      cmake --build "$build_dir" --parallel "$(nproc)" --target "$@"
  } >"$log" 2>&1 </dev/null; then
    tail -n 60 "$log" >&2
    say "The build failed. Its whole output is in $log"
    exit 1
  fi
}

# Makes `build` use Clang with the given sanitizers, in the folder build-NAME:
#   use_sanitizers NAME SANITIZERS [CMAKE_OPTION...]
use_sanitizers() {
  # The release that scripts/lint uses. Debian 12's default cannot compile GCC's <ranges>.
  install_prerequisites clang-22 libclang-rt-22-dev lld llvm-22
  build_dir=${TSRUN_BUILD_DIR:-$root/build}-$1
  cmake_options=(-DCMAKE_CXX_COMPILER=clang++-22 "-DTSRUN_SANITIZE=$2" -DTSRUN_STATIC=OFF "${@:3}")
  export UBSAN_OPTIONS=print_stacktrace=1
}
