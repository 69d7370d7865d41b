#!/usr/bin/env bash
# Start one Dask worker process for each GPU of this machine, each with the resource GPU=1.
#   deployments/dask-gpu-workers.sh tcp://scheduler:8786 [further arguments for `dask worker`]
# CUDA_VISIBLE_DEVICES limits it to some of the GPUs.
set -euo pipefail
scheduler=${1:?give the address of the scheduler, such as tcp://scheduler:8786}
shift
gpus=${CUDA_VISIBLE_DEVICES:-$(nvidia-smi --query-gpu=uuid --format=csv,noheader)}
[ -n "$gpus" ] || { echo "this machine has no GPU" >&2; exit 1; }

# TensorFlow would otherwise take all of a GPU's memory at once.
export TF_FORCE_GPU_ALLOW_GROWTH=${TF_FORCE_GPU_ALLOW_GROWTH:-true}

trap 'kill $(jobs -p) 2>/dev/null' EXIT
for gpu in ${gpus//,/ }; do
  CUDA_VISIBLE_DEVICES=$gpu "$(dirname "$0")/dask-workers.sh" "$scheduler" \
    --nworkers 1 --nthreads 1 --resources GPU=1 "$@" &
done
wait
