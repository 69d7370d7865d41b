"""The oracle: a search that knows the truth, under the same budgets, limits and restrictions as an agent."""

from collections.abc import Sequence
from contextlib import suppress

from ranpilot.city.tuning import TuningStep, greedy_search, modest_steps
from ranpilot.drivetest.change_rows import SETTINGS
from ranpilot.toolbox.arguments import NewValue
from ranpilot.worlds.network.actions import Action, Apply, Close
from ranpilot.worlds.network.work import Work


def _as_action(work: Work, steps: Sequence[TuningStep]) -> Apply:
    cells = work.network.cells
    return Apply(changes=[NewValue(cell=cells[s.cell].name, parameter=s.parameter, value=s.value) for s in steps])


def _allowed(work: Work, action: Action) -> Work | None:
    with suppress(ValueError):
        return None if (after := work.after(action)).broke_a_restriction else after
    return None


def best_actions(work: Work, repair: Action | None, parameters: Sequence[str] = SETTINGS) -> tuple[list[Action], float]:
    """Return the oracle's actions and their net gain. It makes the true repair, if any, and then searches greedily."""
    actions, prices, visits = list[Action](), work.terms.prices, dict[TuningStep, int]()
    if repair and (repaired := _allowed(work, repair)):
        actions, work = [repair], repaired
    for step in modest_steps(work.outcome):
        if step.parameter in parameters and (after := _allowed(work, _as_action(work, [step]))):
            visits[step] = after.visits - work.visits

    def price(step: TuningStep) -> float:
        return (prices.change + prices.visit * visits[step]) / 100

    taken = list[TuningStep]()
    for step in greedy_search(work.outcome, visits, work.left["changes"], price)[1]:
        taken += [step] * (sum(visits[item] for item in [*taken, step]) <= work.left["visits"])
    if taken:
        actions.append(_as_action(work, taken))
        work = work.after(actions[-1])
    return [*actions, Close()], work.score()["net_gain_pct"]
