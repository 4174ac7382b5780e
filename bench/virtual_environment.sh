# shellcheck shell=bash
# Source scripts/lib/setup.sh first.

# virtual_environment NAME: prints the prefix of a virtual environment that adds
# bench/NAME_requirements.txt to the Python environment.
virtual_environment() {
  local requirements=${root:?}/bench/$1_requirements.txt python digest prefix
  python=$(environment python) || exit 1
  digest=$({ echo "$python"; cat "$requirements"; } | sha256sum)
  prefix=${cache:?}/environments/$1-${digest:0:12}
  (
    flock 9
    [[ ! -e $prefix/.complete ]] || exit 0
    say "installing bench/$1_requirements.txt into $prefix"
    { "$python/bin/python" -m venv --clear --system-site-packages "$prefix" &&
      "$prefix/bin/python" -m pip install --quiet --requirement "$requirements"; } >&2 ||
      die "installing bench/$1_requirements.txt failed; check the network and the free disk space"
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" || exit 1
  echo "$prefix"
}
