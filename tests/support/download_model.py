"""Download the small test model and print its folder, for RANPILOT_TEST_MODEL."""

from huggingface_hub import snapshot_download

from support.servers import SMOL, SMOL_REVISION

print(snapshot_download(SMOL, revision=SMOL_REVISION, allow_patterns=["*.json", "*.safetensors", "*.txt"]))
