# shellcheck shell=bash
# Set-up shared by the scripts: pinned environments and incremental builds, without root.
# Everything here writes its messages to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)
cache=${ABLATE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ablate}
devices=/dev
readonly micromamba_release=2.9.0-0

say() { printf 'ablate: %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }

# Prints the path of a conda-compatible installer, downloading micromamba if there is none.
installer() {
  local name own=$cache/bin/micromamba
  for name in micromamba mamba conda; do
    if type -P "$name"; then return; fi
  done
  if [[ ! -x $own ]]; then
    local url=https://github.com/mamba-org/micromamba-releases/releases/download
    url+=/$micromamba_release/micromamba-linux-64
    say "downloading micromamba $micromamba_release"
    mkdir -p "$cache/bin"
    curl --fail --silent --show-error --location --retry 3 --output "$own.$$" "$url" ||
      die "cannot download $url; put micromamba, mamba or conda on the PATH and try again"
    chmod +x "$own.$$"
    mv "$own.$$" "$own"
  fi
  echo "$own"
}

# pins: prints the packages of the environment file on standard input, one a line.
pins() { sed -n 's/^  - \([^ ]*\).*/\1/p'; }

# exact_pin FILE: prints NAME=VERSION=BUILD for a package's file in an environment's conda-meta/.
exact_pin() { basename "$1" .json | sed -E 's/-([^-]*)-([^-]*)$/=\1=\2/'; }

# install_packages PREFIX PACKAGE...: makes an environment of these packages.
install_packages() {
  local prefix=$1 tool
  shift
  tool=$(installer) || return 1
  rm -rf "$prefix"
  # The override lets the CUDA packages install on a login node or in CI, without a driver.
  # Symbolic links would tie an installation to the installer's cache.
  CONDA_OVERRIDE_CUDA=13.0 MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} \
    CONDA_ALLOW_SOFTLINKS=false CONDA_ALWAYS_SOFTLINK=false \
    "$tool" create --yes --quiet --prefix "$prefix" --override-channels \
    --channel conda-forge "$@" >&2 </dev/null && touch "$prefix/.complete"
}

# environment_file NAME: prints environments/NAME.yml, or what set-up derives from those files.
environment_file() {
  local tools
  case $1 in
    no-engine) grep -v '^  - libtorch=' "$root/environments/cpu.yml" ;;
    cuda12) # cuDNN 9.10 is the last for Volta.
      sed -e 's/=cuda130/=cuda129_mkl/; s/ cuda-version=.*/ cuda-version=12.9/' \
        -e 's/ nccl>.*/ nccl>=2.30,<3\n  - libcudnn=9.10/' "$root/environments/cuda.yml"
      ;;
    mixers) # PyTorch runs inside the engine, so it must be of the engine's very LibTorch.
      tools=$(flavour) && tools=$(environment "$tools") || return 1
      cat "$root/environments/mixers.yml" || return 1
      echo "  - $(exact_pin "$tools"/conda-meta/libtorch-[0-9]*.json)"
      ;;
    *) cat "$root/environments/$1.yml" ;;
  esac
}

# environment_prefix NAME: it carries the file's digest, so a changed pin gets a new environment.
environment_prefix() {
  local digest
  digest=$(environment_file "$1" | sha256sum) || return 1
  echo "$cache/environments/$1-${digest:0:12}"
}

# environment NAME: installs an environment once and prints its prefix.
environment() {
  local prefix pinned
  [[ -n $1 ]] || exit 1 # `flavour` has said why it printed nothing.
  prefix=$(environment_prefix "$1") || exit 1
  if [[ ! -e $prefix/.complete ]]; then
    [[ $(uname -sm) == "Linux x86_64" ]] ||
      die "set-up covers Linux on x86-64; elsewhere build with plain CMake (docs/building.md)"
    mkdir -p "$cache/environments"
    (
      flock 9
      [[ ! -e $prefix/.complete ]] || exit 0
      mapfile -t pinned < <(environment_file "$1" | pins)
      say "installing the $1 environment into $prefix"
      install_packages "$prefix" "${pinned[@]}" ||
        die "installing the $1 environment failed; check the network and the free disk space"
    ) 9>"$prefix.lock" || exit 1
  fi
  echo "$prefix"
}

# WSL2 has it in a folder of its own.
nvidia_smi() { PATH=$PATH:/usr/lib/wsl/lib nvidia-smi "$@"; }

# WSL2 shows a GPU of any make as dxg. On a server the nodes may not be there before their first use.
has_gpu() {
  compgen -G "$devices/nvidia[0-9]*" >/dev/null ||
    { [[ -e $devices/dxg ]] && PATH=$PATH:/usr/lib/wsl/lib type -P nvidia-smi >/dev/null; } ||
    [[ $(nvidia_smi -L 2>/dev/null) == GPU* ]]
}

refuse_gpu() {
  die "$*. To use the CPU, set ABLATE_BUILD=cpu; to build for other machines, cuda12 or cuda13"
}

# Prints the newest CUDA build that serves the driver and every GPU that ablate can use.
flavour_for_gpus() {
  local driver gpus oldest
  driver=$(nvidia_smi --query-gpu=driver_version --format=csv,noheader 2>&1) &&
    [[ $driver =~ ^[0-9]+\. ]] ||
    refuse_gpu "this machine has an NVIDIA GPU, but nvidia-smi does not work: ${driver%%$'\n'*}"
  # Before the next question, which old drivers do not know.
  ((${driver%%.*} >= 525)) ||
    refuse_gpu "the NVIDIA driver is ${driver%%$'\n'*}, and ablate needs 525 or later; upgrade it"
  gpus=$(nvidia_smi --query-gpu=compute_cap,name --format=csv,noheader 2>&1) ||
    refuse_gpu "nvidia-smi cannot tell which GPUs this machine has: ${gpus%%$'\n'*}"
  oldest=$(awk -F '[., ]' '$1 + 0 >= 7 { print $1 $2 }' <<<"$gpus" | sort -n | sed -n 1p)
  [[ -n $oldest ]] ||
    refuse_gpu "ablate needs a GPU of compute capability 7.0 or later, such as a V100," \
      "and this machine has ${gpus//$'\n'/ and }"
  if ((${driver%%.*} >= 580 && oldest >= 75)); then echo cuda; else echo cuda12; fi
}

# Prints cpu, cuda (which is CUDA 13) or cuda12, as ABLATE_BUILD and this machine's GPUs decide.
flavour() {
  case ${ABLATE_BUILD:-auto} in
    cpu | cuda12) echo "$ABLATE_BUILD" ;;
    cuda13) echo cuda ;;
    cuda) if has_gpu; then flavour_for_gpus; else echo cuda; fi ;;
    auto) if has_gpu; then flavour_for_gpus; else echo cpu; fi ;;
    *) say "ABLATE_BUILD is '$ABLATE_BUILD'; use cpu, cuda, cuda12, cuda13 or auto"; exit 2 ;;
  esac
}

# in_environment PREFIX COMMAND...: runs a command with the environment's tools alone.
# Two environments may share a compiler and differ in the headers beside it, which ccache would miss.
in_environment() {
  local prefix=$1
  shift
  env -u CFLAGS -u CXXFLAGS -u CPPFLAGS -u LDFLAGS -u CPATH -u LIBRARY_PATH -u LD_LIBRARY_PATH \
    PATH="$prefix/bin:$PATH" CCACHE_DIR="${CCACHE_DIR:-$cache/ccache}" \
    CCACHE_COMPILERCHECK="string:$prefix" CCACHE_BASEDIR="$root" \
    CCACHE_SLOPPINESS=pch_defines,time_macros "$@"
}

# configure FLAVOUR DIR [CMAKE_OPTION...]: configures DIR unless it already is, with these options.
configure() {
  local preset=$1 dir=$2 prefix wanted
  shift 2
  prefix=$(environment "$preset") || exit 1
  wanted="$root $prefix $*"
  [[ -e $dir/build.ninja && $(cat "$dir/.configured" 2>/dev/null) == "$wanted" ]] && return
  say "configuring $dir"
  mkdir -p "$dir"
  in_environment "$prefix" cmake --fresh -S "$root" -B "$dir" --preset "${preset%12}" \
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/g++" \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$prefix/bin/ccache" "$@" >"$dir/configure.log" 2>&1 ||
    { cat "$dir/configure.log" >&2; die "configuring failed"; }
  echo "$wanted" >"$dir/.configured"
}

# One compiler a core, as long as each has 1.5 GB.
build_jobs() {
  local cores by_memory
  cores=$(env -u OMP_NUM_THREADS nproc)
  by_memory=$(awk '/^MemTotal/ { print int($2 / 1500000) }' /proc/meminfo)
  echo "${ABLATE_BUILD_JOBS:-$((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))}"
}

# build FLAVOUR DIR TARGET...: brings the targets up to date, silently if they already are.
build() {
  local preset=$1 dir=$2 prefix
  shift 2
  prefix=$(environment "$preset") || exit 1
  mkdir -p "$dir"
  (
    flock 9
    configure "$preset" "$dir"
    [[ $(in_environment "$prefix" ninja -C "$dir" -n "$@" 2>&1) != *"no work to do"* ]] || exit 0
    say "building in $dir"
    in_environment "$prefix" ninja -C "$dir" -j "$(build_jobs)" "$@" >&2 </dev/null ||
      die "the build failed"
  ) 9>"$dir/.lock" || exit 1
}
