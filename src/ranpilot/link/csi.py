"""Delayed, noisy channel state: the type that policies see, and how it is cut from the truth."""

from dataclasses import dataclass
from functools import cached_property

from array_api_compat import array_namespace, device, is_numpy_array

from ranpilot.link.arrays import Array, gain, like, raise_to
from ranpilot.link.channel import Draw
from ranpilot.link.settings import LinkSettings, PublicSettings

GAIN_FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class RunStart:
    """What is known at the first state of a run. Any later state may use it."""

    settings: PublicSettings
    first_window: Array
    """The first state's observations, complex64 [trajectory, snapshot, tone]."""


@dataclass(frozen=True, eq=False)
class ObservedCsi:
    """All that a policy receives. It holds no true channel, no seed and no hidden setting."""

    history: Array
    """The observations, as complex64 [state, snapshot, tone], with the oldest snapshot first."""
    start: RunStart

    @property
    def settings(self) -> PublicSettings:
        return self.start.settings

    @cached_property
    def gains(self) -> Array:
        """Linear power gain of every snapshot, [state, snapshot, tone]."""
        return _read_only(raise_to(gain(self.history), GAIN_FLOOR))

    @property
    def newest_gain(self) -> Array:
        """The linear power gain of the newest snapshot, as [state, tone]."""
        return self.gains[:, -1]


class Realisation:
    """One run's truth, known to the evaluator alone. States are cut from it in blocks."""

    def __init__(self, draw: Draw, settings: LinkSettings, path_gain_db: float = 0.0) -> None:
        self._settings, self._noise = settings, draw.noise
        self._channel = draw.channel * 10 ** (path_gain_db / 20) if path_gain_db else draw.channel
        xp = self._xp = array_namespace(draw.channel)
        states, length = settings.allocation_states, settings.csi_history_length
        uses = [sum(0 <= symbol - m < states for m in range(length)) for symbol in range(settings.grid_symbols)]
        energy = xp.astype(xp.vecdot(self._channel, self._channel).real, xp.float64)
        symbol_gain = xp.mean(energy, axis=0) / settings.fft_size
        history_gain = xp.sum(symbol_gain * like(uses, symbol_gain)) / (states * length)
        error_variance = history_gain / 10 ** (settings.csi_estimation_snr_db / 10)
        self._noise_scale = xp.astype(xp.sqrt(error_variance / 2), xp.float32)
        self._start = RunStart(settings.public(), self._history(slice(None), range(1)))

    def _history(self, trajectories: slice, states: range) -> Array:
        xp, length = self._xp, self._settings.csi_history_length
        noise = self._noise[:, trajectories, states.start : states.stop]
        error = xp.empty(noise.shape[1:], dtype=xp.complex64, device=device(noise))
        xp.multiply(noise[0], self._noise_scale, out=error.real)
        xp.multiply(noise[1], self._noise_scale, out=error.imag)
        history = error
        if len(states) > 1:
            # NumPy is twice as fast when each snapshot is one piece of memory. A user's policy, which gets one state
            # of each trajectory at a time, keeps the usual order.
            by_snapshot = xp.empty((length, *error[:, :, 0].shape), dtype=xp.complex64, device=device(noise))
            history = xp.moveaxis(by_snapshot, 0, 2)
        for m in range(length):
            exact = self._channel[trajectories, states.start + m : states.stop + m]
            xp.add(error[:, :, m], exact, out=history[:, :, m])
        return _read_only(xp.reshape(history, (-1, length, self._settings.fft_size)))

    def observed(self, trajectories: slice, states: range) -> ObservedCsi:
        return ObservedCsi(self._history(trajectories, states), self._start)

    def truth(self, trajectories: slice, states: range) -> Array:
        """Return the channel at the time of transmission, as complex64 [state, tone]."""
        offset = self._settings.truth_offset
        symbols = self._channel[trajectories, states.start + offset : states.stop + offset]
        return self._xp.reshape(symbols, (-1, self._settings.fft_size))


def _read_only(x: Array) -> Array:
    if is_numpy_array(x):
        x.flags.writeable = False
    return x
