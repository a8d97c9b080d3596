#!/usr/bin/env bash
#SBATCH --job-name=ablate-report
#SBATCH --mem=4G
#SBATCH --time=00:30:00
exec ablate report "$@"
