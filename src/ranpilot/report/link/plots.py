"""The two plots of a campaign on the link."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ranpilot.campaign.adapter import Arms
from ranpilot.campaign.analysis.intervals import Interval
from ranpilot.campaign.objective import Measure
from ranpilot.report.link.labels import LABELS, label
from ranpilot.report.page import PALETTE, new_figure
from ranpilot.worlds.link.landscape import Landscape
from ranpilot.worlds.link.slots import Slot
from ranpilot.worlds.link.summary import LinkSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
MARKERS = "osD^vPX*"


def _whiskers(interval: Interval) -> list[list[float]] | None:
    if interval.low is None or interval.high is None:
        return None
    return [[interval.mean - interval.low], [interval.high - interval.mean]]


def frontier_plot(summary: LinkSummary, landscape: Landscape, save: Callable[["Figure"], T]) -> T:
    """Plot each arm's objective against its constraint, with the constant actions and the hindsight frontier."""
    objective, constraint = summary.objective, summary.objective.constraint
    x, y = (landscape.metric(item.metric).reshape(-1, len(landscape.actions)) for item in (objective, constraint))
    has_means = objective.aggregation == constraint.aggregation == "mean"
    with new_figure(8.4, 4.6) as figure:
        axes = figure.subplots()
        constant = [
            [item.aggregate([column]) for column in values.T.tolist()]
            for item, values in ((objective, x), (constraint, y))
        ]
        axes.plot(*constant, ".", color="#999999", label="constant actions")
        if has_means:
            prices = np.append(0, np.geomspace(1e-2, 1e3, 200) * x.std() / (y.std() or 1))
            best = [
                (np.arange(len(x)), (objective.sign * x + price * constraint.excess(y)).argmin(axis=1))
                for price in prices
            ]
            axes.plot(
                [x[at].mean() for at in best],
                [y[at].mean() for at in best],
                "k",
                linewidth=1,
                label="hindsight frontier",
            )
        axes.axhline(constraint.threshold, color="#b00020", linestyle=":", label=f"limit on {label(constraint)}")
        for index, arm in enumerate(summary.arms):
            colour = PALETTE[index % len(PALETTE)]
            axes.errorbar(
                arm.objective_value,
                arm.constraint_value,
                xerr=_whiskers(arm.objective_interval) if has_means else None,
                yerr=_whiskers(arm.constraint_interval) if has_means else None,
                marker=MARKERS[index % len(MARKERS)],
                color=colour,
                markerfacecolor=colour if arm.feasible else "white",
                elinewidth=0.7,
                linestyle="",
                label=arm.name,
            )
        # The points set the view, since an interval over few episodes can reach far past what is possible.
        for set_limits, values, own in (
            (axes.set_xlim, constant[0], [arm.objective_value for arm in summary.arms]),
            (axes.set_ylim, constant[1], [constraint.threshold, *(arm.constraint_value for arm in summary.arms)]),
        ):
            set_limits(0, 1.1 * max(*values, *own) or 1)
        axes.set(xlabel=str(objective).replace("_", " "), ylabel=str(constraint).replace("_", " "))
        axes.set_title("Objective against constraint (hollow: infeasible; bars: 95% intervals)")
        figure.legend(loc="outside right upper", frameon=False)
        return save(figure)


def choices_plot(arms: Arms, episode: Sequence[Slot], constraint: Measure, save: Callable[["Figure"], T]) -> T:
    """Plot each arm's budget and policy through the first episode, shaded by the metric that is constrained."""
    slots = episode[:16]
    runs = {name: rows[: len(slots)] for name, rows in arms.items()}
    shade = np.array([[row.metrics[constraint.metric] for row in rows] for rows in runs.values()])
    top = 1 if constraint.metric.endswith("_bler") else shade.max()
    with new_figure(max(6.5, 2.6 + 0.85 * len(slots)), 1.5 + 0.42 * len(runs)) as figure:
        axes = figure.subplots()
        image = axes.imshow(shade, cmap="OrRd", vmin=0, vmax=top, aspect="auto")
        for y, rows in enumerate(runs.values()):
            for x, row in enumerate(rows):
                policy = row.action.policy.removesuffix("_water_filling").removesuffix("_csi")[:10]
                text = f"{row.action.power_budget:g}\n{policy if row.status == 'accepted' else 'FALLBACK'}"
                axes.text(
                    x, y, text, ha="center", va="center", size=8, color="white" if shade[y, x] > 0.7 * top else "black"
                )
        conditions = [
            f"{slot.public.noise_variance:g}\n{slot.public.speed_kmh:g} km/h\n{slot.hidden.path_gain_db:+.1f} dB"
            for slot in slots
        ]
        axes.set_xticks(range(len(slots)), conditions, size=8)
        axes.set_yticks(range(len(runs)), list(runs))
        axes.set_xlabel("each run's noise variance, speed and hidden path gain")
        axes.set_title("Budget and policy chosen through episode 0")
        figure.colorbar(image, label=LABELS[constraint.metric])
        return save(figure)
