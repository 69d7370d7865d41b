#!/usr/bin/env bash
# Start Dask workers for scoring, training, network calls and simulation without a GPU.
#   deployments/dask-workers.sh tcp://scheduler:8786 [further arguments for `dask worker`, such as --nworkers 8]
set -euo pipefail
scheduler=${1:?give the address of the scheduler, such as tcp://scheduler:8786}
shift
export DO_NOT_TRACK=1
# Dask's default returns freed memory at once, so that each run would page its arrays in afresh.
export DASK_DISTRIBUTED__NANNY__PRE_SPAWN_ENVIRON='{"MALLOC_TRIM_THRESHOLD_": 268435456, "MALLOC_MMAP_THRESHOLD_": 33554432}'
# In huge pages, Sionna's draw takes half the time.
export GLIBC_TUNABLES=${GLIBC_TUNABLES:-glibc.malloc.hugetlb=1}

exec dask worker "$scheduler" --nworkers 1 --nthreads 4 --memory-limit 0 \
  --no-dashboard --dashboard-address 127.0.0.1:0 "$@"
