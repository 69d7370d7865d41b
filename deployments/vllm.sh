#!/usr/bin/env bash
# Serve Qwen3.5-35B-A3B where `python run.py` looks for it by default. Further arguments go to vLLM.
#   BASE_MODEL_PATH=/models/Qwen3.5-35B-A3B deployments/vllm.sh --tensor-parallel-size 2
set -euo pipefail
: "${BASE_MODEL_PATH:?set BASE_MODEL_PATH to the folder that holds Qwen3.5-35B-A3B}"
export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1

# Forced tool calls go through the automatic parser too, so they need --enable-auto-tool-choice.
exec vllm serve "$BASE_MODEL_PATH" \
  --served-model-name Qwen3.5-35B-A3B \
  --host "${VLLM_BIND:-127.0.0.1}" --port 8001 \
  --max-model-len 16384 \
  --reasoning-parser qwen3 --tool-call-parser qwen3_coder --enable-auto-tool-choice \
  "$@"
