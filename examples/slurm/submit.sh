#!/usr/bin/env bash
# Submit a study as three chained jobs: its search, an array of shards, and the report.
#
#   submit.sh STUDY SHARDS [--set PATH=VALUE]...
#
# The jobs inherit this shell's environment and working folder. Give the partition and the account
# as SBATCH_PARTITION and SBATCH_ACCOUNT, and edit the limits in the three .sbatch files.
set -euo pipefail

if [[ $# -lt 2 || ! $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: $0 STUDY SHARDS [--set PATH=VALUE]..." >&2
    exit 2
fi
here=$(dirname "$0") study=$1 shards=$2
shift 2

# A mistake in the study shows now, not after hours in the queue.
ablate run "$study" --dry-run "$@"
# Its warnings are shown above already.
outlook=$(ablate run "$study" --dry-run --json "$@" 2>/dev/null)

after=()
if [[ $outlook == *'"search": true'* ]]; then
    search=$(sbatch --parsable "$here/search.sbatch" "$study" "$@")
    after=(--dependency="afterok:${search%;*}" --kill-on-invalid-dep=yes)
fi
array=$(sbatch --parsable ${after[@]+"${after[@]}"} --array="1-$shards" "$here/shard.sbatch" "$shards" "$study" "$@")
# Whether or not every run succeeded: the report lists those that did not.
sbatch --dependency="afterany:${array%;*}" "$here/report.sbatch" "$study" "$@"
