# shellcheck shell=bash
# Sourced by the other scripts: creates the conda environments and builds inside them.

assay_root=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

fail_setup() {
  printf 'assay: %s\n' "$@" >&2
  exit 2
}

# Whether this user may write in FOLDER, or create it.
is_writable() {
  local folder=$1
  while [[ ! -e $folder ]]; do folder=$(dirname "$folder"); done
  [[ -d $folder && -w $folder ]]
}

# Outside the checkout, because conda's compilers break under a path with spaces, and so that
# clones and `git:REF` baselines share one copy.
assay_cache=${ASSAY_CACHE_DIR:-${XDG_CACHE_HOME:-${HOME:-~}/.cache}/assay}
[[ $assay_cache == /* ]] || assay_cache=$PWD/$assay_cache

# The folder of the builds. A checkout that is read-only, or another user's, gets one in the cache.
assay_builds=$assay_root/build
if ! is_writable "$assay_builds" || ! is_writable "$assay_builds/release"; then
  assay_builds=$assay_cache/build-$(cksum <<<"$assay_root" | cut -d ' ' -f 1)
fi

find_package_manager() {
  local candidate
  for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$candidate" && return
  done
  fail_setup "set-up needs micromamba, mamba or conda, and none is on PATH." \
    "Install one (https://mamba.readthedocs.io, 'Micromamba Installation') and run this again," \
    "or bring your own dependencies and use 'cmake --preset release' (docs/building.md)."
}

# Holds a lock on FILE until the calling subshell ends, so that parallel calls take turns.
take_lock() {
  local folder
  folder=$(dirname "$1")
  is_writable "$folder" ||
    fail_setup "cannot write in '$folder'. Set ASSAY_CACHE_DIR to a folder of your own."
  mkdir -p "$folder"
  exec 9>"$1"
  if command -v flock >/dev/null && ! flock --nonblock 9; then
    echo "assay: waiting for another set-up to finish" >&2
    flock 9
  fi
}

# Whether PREFIX holds every package that FILE names. micromamba exits 0 when it is interrupted.
has_packages() {
  local name
  while read -r name; do
    compgen -G "$1/conda-meta/$name-[0-9]*.json" >/dev/null || return
  done < <(sed -n 's/^ *- \([^=]*\)=.*/\1/p' "$2")
}

# The package manager and ccache keep files in the home folder, which a user in a container may lack.
stand_in_for_home() {
  [[ -w ${HOME:-} ]] && return
  export HOME=$assay_cache/home
  mkdir -p "$HOME"
}

# create_environment PREFIX FILE. scripts/stage-wheel replaces it with one that needs no conda.
create_environment() {
  local manager
  manager=$(find_package_manager) || exit
  "$manager" env create --yes --prefix "$1" --file "$2"
}

# Prints the prefix of the environment that FILE describes, creating it first if need be.
ensure_environment() (
  local file=$assay_root/$1 digest prefix
  digest=$(cksum <"$file")
  prefix=$assay_cache/${1%.yml}-${digest%% *}
  # The marker is written last, so an interrupted install is simply done again.
  if [[ ! -e $prefix/.complete ]]; then
    [[ $prefix != *[[:space:]]* ]] ||
      fail_setup "'$assay_cache' contains a space. Set ASSAY_CACHE_DIR to a path without one."
    take_lock "$prefix.lock"
    if [[ ! -e $prefix/.complete ]]; then
      echo "assay: installing $1 into $prefix" >&2
      rm -rf "$prefix"
      stand_in_for_home
      trap 'exit 130' INT TERM
      if ! create_environment "$prefix" "$file" >&2 9>&- || ! has_packages "$prefix" "$file"; then
        fail_setup "could not install $1. Run the same command again to retry."
      fi
      touch "$prefix/.complete"
    fi
  fi
  echo "$prefix"
)

# Prints the interpreter that ASSAY_PYTORCH names, by a path that holds in any folder. A link is not
# followed, for its place is what makes a virtual environment.
find_pytorch_interpreter() {
  local python=$ASSAY_PYTORCH
  [[ ! -d $python ]] || python+=/bin/python
  python=$(command -v -- "$python") ||
    fail_setup "ASSAY_PYTORCH is '$ASSAY_PYTORCH', which is no interpreter or virtual environment."
  realpath --no-symlinks -- "$python"
}

# Puts the build environment first on PATH.
activate_environment() {
  if [[ -n ${ASSAY_PYTORCH:-} ]]; then
    ASSAY_PYTORCH=$(find_pytorch_interpreter) || exit
  fi
  assay_prefix=$(ensure_environment environment.yml) || exit
  export PATH=$assay_prefix/bin:$PATH
}

# Sets assay_dev_bin to the folder that holds Python, PyTorch and the linters.
ensure_dev_tools() {
  # shellcheck disable=SC2034  # The scripts that source this one use it.
  assay_dev_bin=$(ensure_environment environment-dev.yml)/bin || exit
}

# build_preset PRESET [TARGET...] builds into build/PRESET. It prints only to stderr, and only when
# there is work to do.
build_preset() (
  local preset=$1 folder=$assay_builds/$1 werror=${ASSAY_WERROR:-OFF}
  local stamp=$assay_prefix:$assay_root:$werror${ASSAY_PYTORCH:+:$ASSAY_PYTORCH}
  stamp+=${ASSAY_CUDA_ARCHITECTURES:+:$ASSAY_CUDA_ARCHITECTURES}
  shift
  cd "$assay_root" || exit
  take_lock "$folder.lock"
  stand_in_for_home
  # Another active environment must not leak into the build.
  unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_PREFIX_PATH CMAKE_ARGS
  export CCACHE_BASEDIR=$assay_root CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  if [[ $(cat "$folder/.configured" 2>/dev/null) != "$stamp" ]]; then
    echo "assay: configuring ${folder#"$assay_root/"}" >&2
    # That folder has a plain `ar` and `objdump`, for a machine without binutils.
    PATH=$PATH:$(echo "$assay_prefix"/*-conda-linux-gnu/bin) \
      cmake --preset "$preset" -B "$folder" --fresh --log-level=NOTICE -Wno-unused-cli \
      -DASSAY_WERROR="$werror" \
      -DASSAY_CUDA_ARCHITECTURES="${ASSAY_CUDA_ARCHITECTURES:-}" \
      -DLibTorch_PYTHON="${ASSAY_PYTORCH:-}" \
      -DCMAKE_PREFIX_PATH="$assay_prefix" \
      -DCMAKE_C_COMPILER="$assay_prefix/bin/gcc" \
      -DCMAKE_CXX_COMPILER="$assay_prefix/bin/g++" \
      -DCMAKE_CUDA_COMPILER="$assay_prefix/bin/nvcc" \
      -DCMAKE_CUDA_COMPILER_LAUNCHER="$assay_prefix/bin/ccache" \
      -DCMAKE_CXX_COMPILER_LAUNCHER="$assay_prefix/bin/ccache" >&2 9>&- ||
      fail_setup "CMake could not configure $folder; its messages are above."
    echo "$stamp" >"$folder/.configured"
  fi
  if [[ $(ninja -C "$folder" -n "$@" 2>&1) != *"no work to do"* ]]; then
    ninja -C "$folder" -j "${ASSAY_BUILD_JOBS:-$(getconf _NPROCESSORS_ONLN)}" "$@" >&2 9>&- ||
      fail_setup "the build failed; the compiler's messages are above."
  fi
)
