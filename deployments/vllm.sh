#!/usr/bin/env bash
# Serve Qwen3.5-35B-A3B where `python run.py` looks for it by default. Further arguments go to vLLM.
#   BASE_MODEL_PATH=/models/Qwen3.5-35B-A3B deployments/vllm.sh
# In BF16 the model needs more memory than one 80 GB card has, so it is split over the visible GPUs. For a single
# card, use an FP8 checkpoint or add --quantization fp8.
set -euo pipefail
: "${BASE_MODEL_PATH:?set BASE_MODEL_PATH to the folder that holds Qwen3.5-35B-A3B}"
export VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1

if [ -n "${CUDA_VISIBLE_DEVICES:-}" ]; then
  gpus=$(tr ',' '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c .)
else
  gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)
fi
# The attention heads must divide evenly among the GPUs.
split=1
while ((split * 2 <= gpus && split < 8)); do split=$((split * 2)); done

# vLLM refuses to start a hybrid model if --max-num-seqs exceeds its Mamba cache, and ranpilot measures at most 32.
# --language-model-only leaves out the vision encoder.
# Forced tool calls go through the automatic parser too, so they need --enable-auto-tool-choice.
exec vllm serve "$BASE_MODEL_PATH" \
  --served-model-name Qwen3.5-35B-A3B \
  --host "${VLLM_BIND:-127.0.0.1}" --port 8001 \
  --tensor-parallel-size "$split" --max-model-len 16384 --max-num-seqs 32 --language-model-only \
  --reasoning-parser qwen3 --tool-call-parser qwen3_coder --enable-auto-tool-choice \
  "$@"
