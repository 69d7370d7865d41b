"""Which cell serves along a route: the strongest takes over once it leads by the serving cell's A3 margin."""

import numpy as np

from ranpilot.arrays import Flags, Floats, Indices, row_of_greatest


class Handovers:
    """This steps from one handover to the next, and not from sample to sample, so that a long route stays quick."""

    def __init__(self, cells: Indices, starts_a_run: Flags) -> None:
        """`cells` is [column, sample]. A link is one entry of it, and links are sorted by cell and then by sample."""
        self._starts_a_run, count = starts_a_run, len(starts_a_run)
        self._links = np.argsort((cells * count + np.arange(count)).ravel(), kind="stable")
        self._position = np.argsort(self._links)
        self._cell, self._sample = cells.ravel()[self._links], self._links % count
        self._continues = np.append(False, (np.diff(self._cell) == 0) & (np.diff(self._sample) == 1))
        self._continues &= ~starts_a_run[self._sample]

    def follow(self, level_dbm: Floats, hold_db: Floats) -> tuple[Indices, Flags]:
        """Return each sample's serving column, and whether a handover led to it. `hold_db` is by cell."""
        samples, best = np.arange(level_dbm.shape[1]), row_of_greatest(level_dbm)
        lead = level_dbm[best, samples][self._sample] - level_dbm.ravel()[self._links]
        ends = np.append(np.flatnonzero(~(self._continues & (lead <= hold_db[self._cell]))), len(lead))
        first = self._position[best * len(samples) + samples]
        stays = ends[np.searchsorted(ends, first, "right")] - first
        taken, sample, lengths = [], 0, stays.tolist()
        while sample < len(samples):
            taken.append(sample)
            sample += lengths[sample]
        starts, is_new = np.array(taken, dtype=np.intp), np.zeros(len(samples), bool)
        is_new[starts] = ~self._starts_a_run[starts]
        return self._links[np.repeat(first[starts] - starts, stays[starts]) + samples] // len(samples), is_new
