"""The two plots of a campaign on the link."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ranpilot.campaign.adapter import Arms
from ranpilot.campaign.analysis.intervals import Interval, in_range
from ranpilot.campaign.objective import Measure
from ranpilot.report.link.labels import LABELS, label
from ranpilot.report.page import COLUMN_IN, PALETTE, new_figure
from ranpilot.worlds.link.landscape import Landscape
from ranpilot.worlds.link.slots import Slot
from ranpilot.worlds.link.summary import LinkSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
MARKERS = "osD^vPX*"


def _whiskers(interval: Interval, measure: Measure) -> list[list[float]] | None:
    interval = in_range(interval, measure.metric)
    if interval.low is None or interval.high is None:
        return None
    return [[interval.mean - interval.low], [interval.high - interval.mean]]


def frontier_plot(summary: LinkSummary, landscape: Landscape, save: Callable[["Figure"], T], is_narrow: bool) -> T:
    """Plot each arm's objective against its constraint, with the constant actions and the hindsight frontier."""
    objective, constraint = summary.objective, summary.objective.constraint
    x, y = (landscape.metric(item.metric).reshape(-1, len(landscape.actions)) for item in (objective, constraint))
    has_means = objective.aggregation == constraint.aggregation == "mean"
    with new_figure(*((COLUMN_IN, 3.3 + 0.08 * len(summary.arms)) if is_narrow else (8.4, 4.6))) as figure:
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
                xerr=_whiskers(arm.objective_interval, objective) if has_means else None,
                yerr=_whiskers(arm.constraint_interval, constraint) if has_means else None,
                marker=MARKERS[index % len(MARKERS)],
                color=colour,
                markerfacecolor=colour if arm.feasible else "white",
                elinewidth=0.7,
                linestyle="",
                label=arm.name[:20] if is_narrow else arm.name,
            )
        # The points set the view, since an interval over few episodes can reach far past what is possible.
        for set_limits, values, own in (
            (axes.set_xlim, constant[0], [arm.objective_value for arm in summary.arms]),
            (axes.set_ylim, constant[1], [constraint.threshold, *(arm.constraint_value for arm in summary.arms)]),
        ):
            set_limits(0, 1.1 * max(*values, *own) or 1)
        axes.set(xlabel=str(objective).replace("_", " "), ylabel=str(constraint).replace("_", " "))
        axes.set_title("Hollow: infeasible. Bars: 95% intervals.", size="medium")
        figure.legend(
            loc="outside lower center" if is_narrow else "outside right upper", ncols=1 + is_narrow, frameon=False
        )
        return save(figure)


def choices_plot(
    arms: Arms, episode: Sequence[Slot], constraint: Measure, save: Callable[["Figure"], T], is_narrow: bool
) -> T:
    """Plot each arm's budget and policy through the first episode, shaded by the metric that is constrained."""
    slots = episode[: 4 if is_narrow else 16]
    runs = {name: rows[: len(slots)] for name, rows in arms.items()}
    shade = np.array([[row.metrics[constraint.metric] for row in rows] for rows in runs.values()])
    top = 1 if constraint.metric.endswith("_bler") else shade.max()
    with new_figure(COLUMN_IN if is_narrow else max(6.5, 2.6 + 0.85 * len(slots)), 1.5 + 0.42 * len(runs)) as figure:
        axes = figure.subplots()
        image = axes.imshow(shade, cmap="OrRd", vmin=0, vmax=top, aspect="auto")
        for y, rows in enumerate(runs.values()):
            for x, row in enumerate(rows):
                policy = row.action.policy.removesuffix("_water_filling").removesuffix("_csi")[: 8 if is_narrow else 10]
                text = f"{row.action.power_budget:g}\n{policy if row.status == 'accepted' else 'fallback'}"
                axes.text(
                    x,
                    y,
                    text,
                    ha="center",
                    va="center",
                    size=7 if is_narrow else 8,
                    color="white" if shade[y, x] > 0.7 * top else "black",
                )
        conditions = [
            f"{slot.public.noise_variance:g}\n{slot.public.speed_kmh:g} km/h\n{slot.hidden.path_gain_db:+.1f} dB"
            for slot in slots
        ]
        axes.set_xticks(range(len(slots)), conditions, size=7 if is_narrow else 8)
        axes.set_yticks(range(len(runs)), [name[:14] if is_narrow else name for name in runs])
        axes.set_xlabel("noise variance, speed and hidden gain")
        axes.set_title("Budget and policy in episode 0", size="medium")
        figure.colorbar(image, label=LABELS[constraint.metric], location="bottom" if is_narrow else "right")
        return save(figure)
