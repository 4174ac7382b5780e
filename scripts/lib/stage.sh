# shellcheck shell=bash
# What scripts/install and scripts/package share: the built product, as a tree that can be moved.
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# build_programs ENGINE: builds ablate, with the engine if ENGINE is true.
# Sets `preset`, `build_dir`, `programs` and `tools`, the environment that they are linked with.
build_programs() {
  build_dir=$root/build
  programs=(ablate ablate-parquet)
  if $1; then
    preset=$(flavour) || exit
    programs+=(ablate-engine)
  else
    # The whole environment is used only if that fetches nothing.
    preset=$(flavour 2>/dev/null) || preset=cpu # No GPU is too old for these programs.
    tools=$(environment_prefix "$preset")
    if [[ ! -e $tools/.complete || ! -e $build_dir/build.ninja ]]; then
      preset=no-engine build_dir=$root/build-no-engine
    fi
  fi
  build "$preset" "$build_dir" "${programs[@]}"
  tools=$(environment "$preset")
}

# stage_programs DIR: copies them there. They then look for their libraries in DIR/../lib alone.
stage_programs() {
  local program
  mkdir -p "$1"
  for program in "${programs[@]}"; do
    cp "$build_dir/bin/$program" "$1"
    in_environment "$tools" cmake -DPROGRAM="$1/$program" \
      -P "$root/cmake/relative_rpath.cmake" >/dev/null
  done
}

# stage_data DIR: fills DIR/share.
stage_data() {
  in_environment "$tools" env -u DESTDIR -u CMAKE_INSTALL_MODE \
    cmake --install "$build_dir" --component data --prefix "$1" >/dev/null
}

# Prints the pins of the libraries that only LibTorch links, and that decide which GPUs work.
gpu_pins() { environment_file "$preset" | pins | sed -n -E '/^(nccl|libcudnn)[=>]/p'; }

# Prints NAME=VERSION=BUILD for each package that has a library which the programs link. What those
# load in turn, at their start or later as MKL does, is in the packages that they depend on.
linked_packages() {
  local record records=("$tools"/conda-meta/*.json)
  "$tools/bin/x86_64-conda-linux-gnu-readelf" --dynamic "${programs[@]/#/$build_dir/bin/}" |
    sed -n 's|.*(NEEDED).*\[\(.*\)\]|"lib/\1"|p' |
    grep --files-with-matches --fixed-strings --file=- "${records[@]}" |
    while IFS= read -r record; do exact_pin "$record"; done
}
