#!/usr/bin/env bash
#SBATCH --job-name=ablate-shard
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=3G
#SBATCH --time=24:00:00
#SBATCH --requeue
# The number of shards is an argument, so that one task of the array can be submitted again by itself.
exec ablate run "${@:2}" --shard "$SLURM_ARRAY_TASK_ID/$1" --workers "$SLURM_CPUS_PER_TASK"
