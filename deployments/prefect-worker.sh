#!/usr/bin/env bash
# Create or update ranpilot's pool, blocks and deployments, then run their flows. Arguments go to `ranpilot deploy`.
#   PREFECT_API_URL=http://127.0.0.1:4200/api deployments/prefect-worker.sh --root /srv/ranpilot
set -euo pipefail
export DO_NOT_TRACK=1
ranpilot deploy "$@"
exec prefect worker start --pool ranpilot --type process
