#!/usr/bin/env bash
# Usage: sbatch [--array=0-N] [--time=...] [--gpus=1] decisieve.sbatch UNITS RESULTS
# Each task of the array searches its share of the folder UNITS, and stops before its time limit.
# Submit the same line again to go on from there. DECISIEVE names the program, if not on the path.

#SBATCH --job-name=decisieve
#SBATCH --output=decisieve-%A_%a.log
#SBATCH --array=0-7
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=04:00:00

set -euo pipefail
if (($# != 2)) || [[ -z ${SLURM_ARRAY_TASK_ID:-} ]]; then
    echo "usage: sbatch [OPTIONS] decisieve.sbatch UNITS RESULTS" >&2
    exit 2
fi

# Not every cluster hides the cores and the cards that belong to other jobs.
flags=(--shard slurm --resume --threads "$SLURM_CPUS_ON_NODE")
[[ -n ${SLURM_JOB_GPUS:-} ]] || flags+=(--device cpu)

# If the job's end time is unknown, the run still saves its work at Slurm's SIGTERM.
task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
end=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$task" --format=%e) || true
if [[ $end =~ ^[0-9]+$ ]]; then
    left=$((end - $(date +%s)))
    flags+=(--max-time $((left > 240 ? left - 60 : left * 3 / 4)))
fi

command=("${DECISIEVE:-decisieve}" run "${flags[@]}" --out "$2" -- "$1")
echo "${command[*]}"
exec "${command[@]}"
