"""The link's settings, and the part of them that a transmitter knows."""

from pathlib import Path
from typing import Annotated, Literal, Self

import psutil
from pydantic import Field, ValidationInfo, field_validator, model_validator

from ranpilot.errors import InputError
from ranpilot.records import Record, Seed

PowerBudget = Annotated[float, Field(ge=1e-6, le=1e6)]
DEFAULT_BUDGETS = (0.4, 0.6, 0.8, 1.0, 1.4)
DEFAULT_SEEDS = {"channel": 195101, "csi": 295101}
SPEED_OF_LIGHT_M_S = 299_792_458.0
ENGINE_BASE_BYTES = 1 << 30
_UNIT_RANGES = {
    "delay_spread_s": (1e-9, 2e-5, "seconds (1 microsecond is 1.0e-6)"),
    "carrier_frequency_hz": (1e8, 1e11, "hertz (3.5 GHz is 3.5e9)"),
    "subcarrier_spacing_hz": (1e3, 2e6, "hertz (15 kHz is 15000)"),
}


class Seeds(Record):
    channel: Seed
    csi: Seed


class PublicSettings(Record):
    """What a transmitter knows before a run. Policies receive this type and never `LinkSettings`."""

    carrier_frequency_hz: float = 3.5e9
    subcarrier_spacing_hz: float = 15e3
    speed_kmh: float = Field(default=120.0, ge=0, le=1000)
    fft_size: int = Field(default=128, ge=2, le=8192)
    noise_variance: float = Field(default=0.2, ge=1e-9, le=1e6)
    """The linear noise power on each subcarrier, for a channel whose mean gain is 1."""
    csi_history_length: int = Field(default=4, ge=2, le=64)
    csi_age_symbols: int = Field(default=5, ge=0, le=1024)
    csi_estimation_snr_db: float = Field(default=20.0, ge=-30, le=100)
    allocation_states: int = Field(default=24, ge=1, le=4096)
    """The number of symbols of each trajectory for which power is allocated."""
    blocklength: int = Field(default=128, ge=2, le=10**9)
    rate_bps_hz: float = Field(default=2.0, gt=0, le=30)
    csi_gain_shrinkage: float = Field(default=0.6, ge=0, le=1)
    csi_prediction_gain_confidence: float = Field(default=0.4, ge=0, le=1)
    wiener_modes: int = Field(default=32, ge=1, le=8192)
    """The number of leading eigenvectors of the frequency covariance that the Wiener policy predicts."""
    bits_per_symbol: Literal[2, 4, 6, 8] = 4
    """The QAM that the decoder, its estimate and mercury/water-filling assume."""
    decoder_iterations: int = Field(default=20, ge=1, le=200)

    @field_validator(*_UNIT_RANGES, check_fields=False)
    @classmethod
    def _in_its_unit(cls, value: float, info: ValidationInfo) -> float:
        low, high, unit = _UNIT_RANGES[info.field_name or ""]
        if not low <= value <= high:
            raise ValueError(f"{value:g} is outside {low:g} to {high:g}; give it in {unit}")
        return value

    @property
    def doppler_per_symbol(self) -> float:
        """The largest Doppler shift, in cycles per OFDM symbol."""
        return self.speed_kmh / 3.6 / SPEED_OF_LIGHT_M_S * self.carrier_frequency_hz / self.subcarrier_spacing_hz


class LinkSettings(PublicSettings):
    tdl_model: Literal["A", "B", "C", "D", "E"] = "C"
    """The tapped delay line of 3GPP TR 38.901, clause 7.7.2."""
    delay_spread_s: float = 1e-6
    trajectories: int = Field(default=512, ge=1, le=10**9)
    """The number of independent channel trajectories in one run."""
    ofdm_symbols: int | None = Field(default=None, ge=2, le=8192)
    """The length of a trajectory. By default it is just enough for the history, the age and the states."""

    @property
    def truth_offset(self) -> int:
        """The number of symbols from a state's oldest snapshot to its transmission."""
        return self.csi_history_length - 1 + self.csi_age_symbols

    @property
    def grid_symbols(self) -> int:
        return self.ofdm_symbols or self.truth_offset + self.allocation_states

    @model_validator(mode="after")
    def _grid_is_long_enough(self) -> Self:
        needed = self.truth_offset + self.allocation_states
        if self.grid_symbols < needed:
            raise ValueError(f"ofdm_symbols: history, age and states need {needed} symbols; raise it or leave it out")
        return self

    def public(self) -> PublicSettings:
        return PublicSettings(**{name: getattr(self, name) for name in PublicSettings.model_fields})

    @property
    def code(self) -> tuple[int, int]:
        """The information bits and coded bits of the one 5G LDPC codeword that a state carries."""
        return round(self.rate_bps_hz * self.fft_size), self.bits_per_symbol * self.fft_size

    def require_a_code(self, source: str) -> None:
        k, n = self.code
        if not (12 <= k <= 8448 and (1 / 5 if k <= 3824 else 1 / 3) <= k / n <= 0.92):
            raise InputError(
                f"{source}bits_per_symbol: no 5G LDPC code carries {k} bits in {n}; choose rate_bps_hz, "
                "bits_per_symbol and fft_size for a code rate of 0.2 to 0.92 and 12 to 8448 bits"
            )

    def peak_memory_bytes(self) -> int:
        """An upper estimate of one run's memory. Sionna expands 20 sinusoids over each of 24 taps."""
        draw = self.grid_symbols * (self.fft_size * 40 + 24 * 20 * 24)
        noise = self.allocation_states * self.csi_history_length * self.fft_size * 16
        return ENGINE_BASE_BYTES + self.trajectories * (draw + noise) + self.fft_size**2 * 64

    def require_fit(self, memory_bytes: int, source: str) -> None:
        if self.peak_memory_bytes() > memory_bytes:
            raise InputError(
                f"{source}trajectories: {self.trajectories} trajectories with fft_size {self.fft_size} and "
                f"{self.grid_symbols} symbols need about {self.peak_memory_bytes() / 2**30:.1f} GiB of memory, and "
                f"there is {memory_bytes / 2**30:.1f} GiB; lower trajectories, fft_size or allocation_states"
            )


def machine_memory_bytes() -> int:
    """Return this machine's memory, or its container's limit if that is lower."""
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(text)) if text.isdigit() else total
