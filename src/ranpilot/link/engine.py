"""Which Sionna is installed and where it would run, found without importing it."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Literal

from ranpilot import __version__
from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.storage.digests import code_digest, digest
from ranpilot.threads import cores

EngineName = Literal["tensorflow", "torch"]
Device = Literal["cpu", "cuda"]
DeviceRequest = Literal["auto", "cpu", "gpu"]

MAX_THREADS = 8
MIXED = "mixed: "
_CPU_IDENTITY = ("cpu family", "model", "flags", "CPU part", "Features")
_GPU_PROBES = {
    "torch": "import torch\nfor i in range(torch.cuda.device_count()): print(torch.cuda.get_device_name(i))",
    "tensorflow": "import tensorflow as tf\nfor gpu in tf.config.list_physical_devices('GPU'):"
    " print(tf.config.experimental.get_device_details(gpu).get('device_name', 'GPU'))",
}


class Engine(Record):
    """The libraries and the processor, which can change a run's last digits."""

    name: EngineName
    device: Device
    processor: str
    """The GPU's name, or the CPU's with its variant and core count."""
    versions: dict[str, str]
    link_code_sha256: str

    @property
    def is_mixed(self) -> bool:
        """Whether this stands for runs that differ in processor or library versions."""
        return self.processor.startswith(MIXED)

    @property
    def kind_of_processor(self) -> str:
        """The processor without its core count, which a CPU quota changes and which can move only the last digits."""
        return re.sub(r", \d+ cores", "", self.processor)

    def on(self, processors: Iterable[str]) -> "Engine":
        """Return this engine, for runs that were made on one or several processors."""
        names = sorted({name for item in processors for name in item.removeprefix(MIXED).split(" + ")})
        return self.replace(processor=MIXED * (len(names) > 1 or self.is_mixed) + " + ".join(names))

    def draws_like(self, other: "Engine") -> bool:
        """Return whether equal seeds give equal channels on both.

        Torch's CUDA generator depends on the size of the card.
        """
        same_card = (self.name, self.device) != ("torch", "cuda") or self.processor == other.processor
        return (self.name, self.device) == (other.name, other.device) and same_card

    def __str__(self) -> str:
        return f"Sionna {self.versions['sionna']} on {self.name}, {self.device} ({self.processor})"


def simulation_threads() -> int:
    """Return the number of threads that a simulation may use."""
    return min(cores(), MAX_THREADS)


def installed_version(*distributions: str) -> str | None:
    for name in distributions:
        try:
            return version(name)
        except PackageNotFoundError:
            continue
    return None


@cache
def sionna_version() -> str | None:
    return installed_version("sionna-no-rt", "sionna")


def engine_name() -> EngineName:
    installed = sionna_version()
    if installed is None:
        raise InputError("Sionna is not installed; in the checkout run: pip install '.[tensorflow]' (or '.[torch]')")
    return "tensorflow" if installed.startswith("1.") else "torch"


@cache
def gpus() -> tuple[str, ...]:
    """Return the GPUs that the engine can use. A child process asks, so that this one holds no GPU memory."""
    if not (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return ()
    probe = subprocess.run([sys.executable, "-c", _GPU_PROBES[engine_name()]], capture_output=True, text=True)
    if not probe.stdout and (card := next(iter(listed_cards()), None)):
        fix = "install the extra tensorflow-cuda" if engine_name() == "tensorflow" else "install a CUDA build of torch"
        print(
            f"This machine has a GPU, {card}, but {engine_name()} cannot see it; {fix}, or check the driver.",
            file=sys.stderr,
        )
    return tuple(probe.stdout.splitlines())


def listed_cards() -> list[str]:
    """Return the GPUs that the driver lists, but no more than CUDA_VISIBLE_DEVICES shows."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1") or not shutil.which("nvidia-smi"):
        return []
    listed = subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if listed.returncode else listed.stdout.splitlines()[: visible.count(",") + 1 if visible else None]


def cpu_name(info: Path = Path("/proc/cpuinfo")) -> str:
    """Return the CPU's name with a digest of its model and features.

    Virtual machines give one name to CPUs that round differently.
    """
    first_core = info.read_text().partition("\n\n")[0] if info.exists() else ""
    fields = dict(re.findall(r"(?m)^(.+?)\s*: ?(.*)$", first_core))
    variant = digest([fields.get(key) for key in _CPU_IDENTITY])[:8]
    return f"{fields.get('model name', platform.machine())}, variant {variant}, {cores()} cores"


def describe_engine(request: DeviceRequest = "auto") -> Engine:
    name = engine_name()
    found = () if request == "cpu" else gpus()
    if request == "gpu" and not found:
        raise InputError(f"a GPU was asked for, but {name} sees none on this machine; use --sim-device cpu or auto")
    versions = {
        "ranpilot": __version__,
        "python": platform.python_version(),
        "sionna": sionna_version(),
        name: installed_version(name, f"{name}-cpu"),
        "numpy": version("numpy"),
        "scipy": version("scipy"),
    }
    return Engine(
        name=name,
        device="cuda" if found else "cpu",
        processor=found[0] if found else cpu_name(),
        versions={library: number or "unknown" for library, number in versions.items()},
        link_code_sha256=code_digest("ranpilot.link"),
    )
