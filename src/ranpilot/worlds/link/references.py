"""References that know every outcome in hindsight, and so are never shown to a supervisor."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ranpilot.campaign.analysis.rows import RunRow
from ranpilot.campaign.objective import Measure
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.contract import LinkObjective
from ranpilot.worlds.link.landscape import Landscape

ROUNDING = 1e-10


def best_constant(objective: LinkObjective, landscape: Landscape) -> Action:
    """Return the best feasible action to hold throughout. If none is feasible, return the one that comes nearest."""

    def badness(index: int) -> tuple[float, float, float]:
        def value(measure: Measure) -> float:
            return measure.aggregate(landscape.metric(measure.metric)[..., index].tolist())

        excess = max(0.0, objective.constraint.excess(value(objective.constraint)))
        return excess, objective.sign * value(objective), objective.tie_break.sign * value(objective.tie_break)

    return landscape.actions[min(range(len(landscape.actions)), key=badness)]


def shadow_price(
    cost: NDArray[np.float64], load: NDArray[np.float64], excess: NDArray[np.float64] | None = None
) -> float | None:
    """Return the Lagrange multiplier of the constraint, or None if no choice of actions meets it.

    That is the least price at which taking each slot's lowest `cost + price * load` keeps the mean `excess` at or
    under zero. The arrays are [slot, action]. `excess` defaults to `load`; give it when `load` is only a forecast.
    """
    actual = load if excess is None else excess

    def is_feasible(price: float) -> bool:
        return bool(np.take_along_axis(actual, (cost + price * load).argmin(axis=1)[:, None], axis=1).mean() <= 0)

    if is_feasible(0.0):
        return 0.0
    low, high = 0.0, 1.0
    while not is_feasible(high):
        low, high = high, 2 * high
        if high > 1e15:
            return None
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if is_feasible(middle) else (middle, high)
    return high


def hindsight_optimum(objective: LinkObjective, landscape: Landscape) -> float | None:
    """Return the best mean objective that meets the constraint, when every outcome is known and actions may be mixed.

    This linear programme has one coupling constraint, so its value is that of its Lagrangian dual. The result is
    None if it is infeasible, or if the objective or the constraint is not a mean.
    """
    if (objective.aggregation, objective.constraint.aggregation) != ("mean", "mean"):
        return None
    actions = len(landscape.actions)
    cost = objective.sign * landscape.metric(objective.metric).reshape(-1, actions)
    excess = objective.constraint.excess(landscape.metric(objective.constraint.metric)).reshape(-1, actions)
    price = shadow_price(cost, excess)
    return None if price is None else objective.sign * float((cost + price * excess).min(axis=1).mean())


def priced(objective: LinkObjective, landscape: Landscape, level: float) -> tuple[float, NDArray[np.float64]] | None:
    """Return the Lagrange multiplier for a constraint at `level`, and the Lagrangian as [episode, decision, action].

    The result is None if the objective or the constraint is not a mean, or if no choice of actions reaches `level`.
    """
    if (objective.aggregation, objective.constraint.aggregation) != ("mean", "mean"):
        return None
    constraint, actions = objective.constraint, len(landscape.actions)
    cost = objective.sign * landscape.metric(objective.metric)
    excess = constraint.excess(landscape.metric(constraint.metric)) - constraint.excess(level)
    price = shadow_price(cost.reshape(-1, actions), excess.reshape(-1, actions) - ROUNDING)
    return None if price is None else (price, cost + price * excess)


def choices(landscape: Landscape, rows: Sequence[RunRow]) -> NDArray[np.intp]:
    """Return one arm's actions as indices into the grid, as [episode, decision, 1]."""
    index = {action: number for number, action in enumerate(landscape.actions)}
    return np.array([index[row.action] for row in rows]).reshape(*landscape.values.shape[:2], 1)


def matched_regrets(
    objective: LinkObjective, landscape: Landscape, rows: Sequence[RunRow]
) -> NDArray[np.float64] | None:
    """Return each episode's regret against the hindsight optimum at the arm's own value of the constraint."""
    chosen = choices(landscape, rows)
    level = float(np.take_along_axis(landscape.metric(objective.constraint.metric), chosen, axis=2).mean())
    if not (found := priced(objective, landscape, level)) or not (frontier := abs(found[1].min(axis=2).mean())):
        return None
    return np.asarray(
        (np.take_along_axis(found[1], chosen, axis=2)[..., 0] - found[1].min(axis=2)).mean(axis=1) / frontier
    )


def decision_costs(objective: LinkObjective, landscape: Landscape) -> NDArray[np.float64]:
    """Return how much each action's Lagrangian exceeds that of its slot's best, as [episode, decision, action].

    If the constraint has no Lagrange multiplier, an action that misses it costs more than any that meets it.
    """
    if found := priced(objective, landscape, objective.constraint.threshold):
        cost = found[1]
    else:
        cost = objective.sign * landscape.metric(objective.metric)
        excess = objective.constraint.excess(landscape.metric(objective.constraint.metric))
        cost = np.where(excess > 0, cost.max() + excess, cost)
    return np.asarray(cost - cost.min(axis=2, keepdims=True))
