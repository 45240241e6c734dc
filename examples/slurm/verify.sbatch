#!/bin/bash
# One property campaign, spread over the tasks of a job array. Its arguments go to `backcheck verify`.
#
#   job=$(sbatch --parsable verify.sbatch --require-gpu --cases 1000000)
#   sbatch --dependency=afterany:$job --wrap "backcheck merge campaign-$job/*.json --out campaign-$job.json"
#
# `afterany` merges even if a task was lost, so that the missing shard is named.
#
#SBATCH --job-name=backcheck
#SBATCH --array=1-8
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --time=02:00:00
#SBATCH --output=backcheck-%A-%a.log
set -euo pipefail

folder=campaign-$SLURM_ARRAY_JOB_ID
mkdir -p "$folder"
# The array's variables give the shard, and its job id the seed.
exec backcheck verify "$@" --jobs "$SLURM_CPUS_PER_TASK" --case-dir "$folder/cases" \
  --json "$folder/shard-$SLURM_ARRAY_TASK_ID.json"
