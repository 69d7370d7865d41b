"""An advisor's proposals, so that the model can do the reading and leave the arithmetic to a comparator."""

from ranpilot.campaign.adapter import NewSupervisor
from ranpilot.link.outcomes import Action
from ranpilot.worlds.link.brief import Brief
from ranpilot.worlds.link.observation import ADVISED_SHIFTS_DB, Advice, Observation


def advise(observation: Observation, name: str, new_advisor: NewSupervisor, brief: Brief) -> Advice:
    """Return what a fresh supervisor would choose from this observation, and from it with the path gain shifted."""

    def proposal(shift_db: int) -> Action:
        coming = observation.next_run
        # A higher path gain has the same effect as a lower noise variance.
        shifted = coming.replace(noise_variance=coming.noise_variance / 10 ** (shift_db / 10))
        try:
            action = new_advisor().decide(observation.model_copy(deep=True).replace(next_run=shifted))
        except Exception:
            return brief.fallback
        return action if isinstance(action, Action) and brief.allows(action) else brief.fallback

    otherwise = {shift: proposal(int(shift)) for shift in ADVISED_SHIFTS_DB}
    return Advice(advisor=name, proposal=proposal(0), if_gain_changes_by_db=otherwise)


def checked_advice(advice: Advice | None, name: str, brief: Brief) -> Advice:
    """Return recorded advice, or raise ValueError. An advisor may be trained, so only the form can be checked."""
    if (
        not advice
        or set(advice.if_gain_changes_by_db) != set(ADVISED_SHIFTS_DB)
        or not all(map(brief.allows, [advice.proposal, *advice.if_gain_changes_by_db.values()]))
    ):
        raise ValueError("advice: must hold an action on the grid for each shift")
    return advice.replace(advisor=name)
