"""What a plan aims at: subscribers' typical throughput first, then the route, its problems and its acceptance KPIs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ranpilot.twin.limits import Limits
from ranpilot.twin.service import Ensemble, PredictedService

ROUTE_WEIGHT, SHORTFALL_WEIGHT, KPI_WEIGHT = 0.5, 0.15, 0.08
"""The worth of 1% on the route's mean, of 1% of its samples' shortfall, and of a point on a KPI.

Subscribers' 1% is 1.
"""
LOST_SERVICE_WEIGHT = 1.5
"""A subscriber who loses service costs this much more than the lost rate, and is not made up for by one who
gains it.
"""
MAX_LOST_SERVICE = 0.05
"""No change may take service from more than this share of an average cell's subscribers."""
KPI_SOFTNESS_DB = 1.5


@dataclass(frozen=True)
class PlanObjective:
    """The worth of a network, against the one that it starts from. 0.01 is worth as much as 1% for all subscribers."""

    ensemble: Ensemble
    start: PredictedService
    limits: Limits
    target_mbps: Any
    """Each sample's target, or a negligible one where none applies."""

    def of_subscribers(self, log_rate: Any, has_service: Any, place: Any = slice(None)) -> Any:
        """Return the worth of each place's subscribers."""
        lost = np.maximum(self.start.has_service[: len(self.ensemble), place] - has_service, 0)
        return (
            self.ensemble.weight[:, place] * log_rate
            - LOST_SERVICE_WEIGHT * self.ensemble.service_weight[:, place] * lost
        )

    def of_route(self, rsrp_dbm: Any, sinr_db: Any, rate: Any, sample: Any = slice(None)) -> Any:
        """Return the worth of each of the drive's samples."""
        margins = rsrp_dbm - self.limits.rsrp_target_dbm, sinr_db - self.limits.sinr_target_db
        kpis = sum(expit(margin * (1 / KPI_SOFTNESS_DB)) for margin in margins)
        met, today = np.minimum(rate / self.target_mbps[sample], 1), self.start.route.rate
        return (
            ROUTE_WEIGHT / max(float(today.mean()), 1e-9) * rate + SHORTFALL_WEIGHT * met + KPI_WEIGHT * kpis
        ) / today.shape[1]

    def __call__(self, service: PredictedService) -> Any:
        """Return the worth in each draw."""
        route = self.of_route(service.route.rsrp_dbm, service.route.sinr_db, service.route.rate)
        return self.of_subscribers(service.log_rate, service.has_service).sum(axis=1, dtype=float) + route.sum(
            axis=1, dtype=float
        )
