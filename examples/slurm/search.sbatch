#!/usr/bin/env bash
#SBATCH --job-name=ablate-search
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=3G
#SBATCH --time=24:00:00
#SBATCH --requeue
exec ablate search "$@" --workers "$SLURM_CPUS_PER_TASK"
