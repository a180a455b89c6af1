#!/usr/bin/env bash
# usage: sbatch [SLURM OPTIONS] scripts/tune.sbatch INPUT... [OPTIONS OF convtune tune]
#
# Tunes one shard in each task of a Slurm array. Options to sbatch override the lines below:
#
#   sbatch --wait --array=0-15 --partition=gpu scripts/tune.sbatch model.csv --cache model.jsonl --csv results.csv
#   convtune cache merge model.shard-*-of-16.jsonl -o model.jsonl
#
# To resume, submit the same again. convtune must be on PATH, or named by CONVTUNE.
#
#SBATCH --job-name=convtune
#SBATCH --array=0-7
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=convtune-%A_%a.log
set -euo pipefail

exec "${CONVTUNE:-convtune}" tune --shard auto "$@"
