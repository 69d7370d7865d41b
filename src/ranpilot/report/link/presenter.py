"""The link's columns, cautions and figures."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ranpilot.campaign.adapter import Arms
from ranpilot.campaign.objective import Measure
from ranpilot.report.campaign.presenter import Presenter, beats_the_references, with_ends
from ranpilot.report.link.inspector import LinkInspector
from ranpilot.report.link.labels import label
from ranpilot.report.link.plots import choices_plot, frontier_plot
from ranpilot.report.page import Table
from ranpilot.worlds.link.summary import ALWAYS_FAILING, LinkArmSummary, LinkSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")
MAX_DISAGREEMENTS = 5


class LinkPresenter(Presenter[LinkSummary]):
    """Presents a campaign on the link."""

    def label(self, measure: Measure) -> str:
        return label(measure)

    def arm_columns(self, arm: LinkArmSummary, intervals: bool) -> dict[str, str]:
        columns = super().arm_columns(arm, intervals)
        feasible = columns.pop("feasible")
        usual = {"power": f"{arm.mean_power_budget:.3f}", "pred. BLER": f"{arm.mean_predicted_bler:.4f}"}
        if arm.mean_estimated_bler is not None:
            usual["est. BLER"] = f"{arm.mean_estimated_bler:.4f}"
            usual["measured BLER"] = with_ends(arm.measured_bler_interval, ends=intervals)
        usual["goodput"] = f"{arm.mean_goodput_bps_hz:.3f}"
        columns |= {name: text for name, text in usual.items() if name not in columns}
        columns["feasible"], columns["regret"] = feasible, "-" if arm.regret is None else f"{arm.regret:.1%}"
        columns["matched regret"] = with_ends(
            arm.matched_regret_interval and arm.matched_regret_interval.within(0), ".1%", ends=intervals
        )
        if any(other.gap_closed is not None for other in self.summary.arms):
            columns["gap closed"] = with_ends(arm.gap_closed_interval, ".0%", ends=intervals)
        if any(other.reading_by_kind for other in self.summary.arms):
            columns["reading"] = with_ends(arm.reading_accuracy_interval, ".0%", ends=intervals)
        if self.summary.objective.metric == "charged_power":
            columns["outages"] = f"{arm.outage_rate:.1%}"
        return columns

    def further_tables(self) -> dict[str, Table]:
        if not (readers := [arm for arm in self.summary.arms if arm.reading_by_kind and not arm.is_reference]):
            return {}
        rows = [[kind, *(f"{arm.reading_by_kind[kind]:.0%}" for arm in readers)] for kind in readers[0].reading_by_kind]
        return {
            "Shifts that were read correctly, by the kind of notice": Table(
                ["notice", *(arm.name for arm in readers)], rows
            )
        }

    def _contenders(self) -> dict[str, str]:
        is_feasible = self.summary.always_failing.feasible
        return super()._contenders() | ({ALWAYS_FAILING: "a model that always fails"} if is_feasible else {})

    def cautions(self) -> list[str]:
        objective, failing = self.summary.objective, self.summary.always_failing
        ranked: list[LinkArmSummary] = [arm for arm in self.in_rank_order() if arm.rank]
        regrets = {arm.name: arm.matched_regret for arm in self.summary.arms if arm.matched_regret is not None}
        notes = [
            f"{first.name} ranks above {second.name}, but has more matched regret ({regrets[first.name]:.1%} against "
            f"{regrets[second.name]:.1%}). It runs closer to the limit, with a {label(objective.constraint)} of "
            f"{first.constraint_value:.3f} against {second.constraint_value:.3f}. The ranking rewards that, and "
            "matched regret does not."
            for first, second in itertools.combinations([arm for arm in ranked if arm.name in regrets], 2)
            if first.rank != second.rank and regrets[first.name] > regrets[second.name] + 1e-3
        ][:MAX_DISAGREEMENTS]
        if failing.feasible and (
            not ranked or objective.sign * (failing.objective_value - ranked[0].objective_value) <= 0
        ):
            verb = "tie for" if ranked and failing.objective_value == ranked[0].objective_value else "have"
            notes.append(
                f"A model that always fails would {verb} the best {objective}, because the fallback, {failing.action}, "
                "is feasible. This ranking does not show that any supervisor has skill."
            )
        far = [
            arm.name
            for arm in self.summary.arms
            if arm.name in regrets and not objective.constraint.is_near(arm.constraint_value)
        ]
        if far:
            notes.append(
                "These arms are far from the limit, where even a constant action has a low matched regret: "
                f"{', '.join(far)}."
            )
        best_reference = max((arm.gap_closed or 0 for arm in self.summary.arms if arm.is_reference), default=0)
        for arm in self.summary.arms:
            notes += [] if arm.is_reference else beats_the_references(arm.name, arm.gap_closed, best_reference)
        return notes + super().cautions()

    def key(self) -> list[str]:
        optimum, constant = self.summary.hindsight_optimum, self.summary.best_constant
        notes = super().key()
        if optimum is not None:
            notes.append(f"Regret is the excess over the hindsight optimum, {optimum:.3f}, which knows every outcome.")
        if any(arm.gap_closed is not None for arm in self.summary.arms):
            notes.append("Gap closed is the matched regret on a scale from lightgbm (0%) to ideal_reader (100%).")
        if any(arm.reading_by_kind for arm in self.summary.arms):
            notes.append("Reading is the share of the runs whose shift was stated correctly.")
        return [
            *notes,
            "Matched regret is the excess over the hindsight optimum at the arm's own value of the constraint.",
            f"The {'best feasible' if constant.feasible else 'least infeasible'} constant action is {constant.action}.",
        ]

    def footnotes(self, adapter: Any) -> list[str]:
        notes = [
            f"The channels were simulated with {adapter.files.engine}.",
            "Predicted BLER is a finite-blocklength normal approximation, not a decoder's error rate.",
        ]
        if adapter.contract.uses_decoder:
            notes.append("Measured BLER is that of a 5G LDPC decoder, and estimated BLER is calibrated against it.")
        return [*notes, "The result is about policy selection under this contract, not about performance in the field."]

    def figures(self, adapter: Any, arms: Arms, save: Callable[["Figure"], T]) -> dict[str, tuple[str, T]]:
        return {
            "frontier": (
                "Objective against constraint",
                frontier_plot(self.summary, adapter.landscape, save, self.is_for_print),
            ),
            "choices": (
                "Choices through an episode",
                choices_plot(arms, adapter.slots[0], self.summary.objective.constraint, save, self.is_for_print),
            ),
        }

    def inspector(self, adapter: Any, arms: Arms) -> LinkInspector:
        return LinkInspector(adapter, arms)
