#!/usr/bin/env bash
# Runs a whole sweep inside one allocation: a coordinator on its first node, and a worker on each.
#
#   sbatch --nodes=2 --gres=gpu:4 --cpus-per-task=16 --time=4:00:00 sweep.sbatch SWEEP.yaml DIR
#
# Further arguments, such as --set train.lr=1e-3, go to `ablate submit`. All nodes must see DIR, and
# have `ablate` on the PATH. The exit code is that of `ablate wait`, or 75 if the job ends before the
# sweep: the same command then resumes it.
#
#SBATCH --job-name=ablate-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --open-mode=append
set -euo pipefail

if (($# < 2)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "usage: sbatch [OPTIONS] sweep.sbatch SWEEP.yaml DIR [--set KEY=VALUE]..." >&2
  exit 2
fi
file=$1
dir=$(realpath -m "$2")
shift 2
export ABLATE_CONNECT=$dir/connect.json
worker_dirs=

alive() { kill -0 "$1" 2>/dev/null; }
inode() { stat -c %i "$ABLATE_CONNECT" 2>/dev/null || true; }

# The workers go first, so that the coordinator hears what they have saved. srun passes USR1 on.
# shellcheck disable=SC2329 # The trap calls it.
finish() {
  while [[ -n ${workers:-} ]] && kill -USR1 "$workers" 2>/dev/null; do sleep 1; done
  kill ${waiter:+"$waiter"} "$server" 2>/dev/null || true
  wait
  rm -rf ${worker_dirs:+"$worker_dirs"}
}

unfinished() {
  echo "The sweep is unfinished. Submit this job again to resume it." >&2
  exit 75
}

# Whether all workers are there, nothing runs, and they cannot hold what is queued.
stuck() {
  local runs
  (($(ablate workers --format csv | wc -l) > SLURM_JOB_NUM_NODES)) &&
    runs=$(ablate status --format csv -- "$sweep") &&
    [[ $runs != *,running,* ]] && grep -q ',true[[:space:]]*$' <<<"$runs"
}

host=127.0.0.1
if ((SLURM_JOB_NUM_NODES > 1)); then host=0.0.0.0; fi
earlier=$(inode)
ablate server --dir "$dir" --listen "$host:0" &
server=$!
trap finish EXIT
trap unfinished TERM USR1
while [[ $(inode) == "$earlier" ]]; do
  alive "$server" || { wait "$server" && exit 1 || exit; }
  sleep 0.2
done
name=$(ablate submit "$file" "$@" --format json | sed -nE 's/^ *\{"sweep": "(([^"\\]|\\.)*)".*/\1/p')
# shellcheck disable=SC2059 # As a format, it loses JSON's escapes.
LC_ALL=C.UTF-8 printf -v sweep -- "${name//%/%%}"

# The workers stop shortly before this time, which Slurm itself sets only from version 23.02 on.
if end=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$SLURM_JOB_ID" --format=%e); then
  export SLURM_JOB_END_TIME=$end
fi
mkdir -p "$dir/slurm"
worker_dirs=$(mktemp -d "$dir/slurm/sweep-$SLURM_JOB_ID-XXXX")
# InfiniBand must lock memory, and a job inherits the login node's limit on that.
# shellcheck disable=SC2016 # Each node's own shell puts in its name.
srun --export=ALL --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --kill-on-bad-exit=1 --wait=0 \
  --cpus-per-task="${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}" \
  /bin/sh -c 'ulimit -S -l "$(ulimit -H -l)"; exec "$@" --dir "$0/$SLURMD_NODENAME"' "$worker_dirs" \
  ablate worker --connect "$dir/connect-worker.json" --allow-code --give-up 300 &
workers=$!
ablate wait -- "$sweep" &
waiter=$!

for ((second = 1; ; second++)); do
  sleep 1
  alive "$waiter" || break
  if ! alive "$workers" || ! alive "$server"; then unfinished; fi
  if ((second % 10 == 0)) && stuck; then
    ablate status -- "$sweep" >&2
    echo "This allocation cannot hold the queued runs. Ask for more nodes, GPUs or cores." >&2
    exit 1
  fi
done
code=0
wait "$waiter" || code=$?
ablate results -- "$sweep"
exit "$code"
