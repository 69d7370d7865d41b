"""The three output files, the run's summary, and scoring a results file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ranpilot.agent.attempts import main_failure
from ranpilot.agent.connection import Connection
from ranpilot.errors import InputError
from ranpilot.records import Record
from ranpilot.storage.digests import json_list
from ranpilot.storage.location import Location
from ranpilot.storage.tabular import decode_text, to_csv
from ranpilot.troubleshoot.options import iou, join_ids, parse_option, split_ids
from ranpilot.troubleshoot.ranker.prior import Scored
from ranpilot.troubleshoot.review.agent import AgentLimits, Review, offers_a_choice
from ranpilot.troubleshoot.review.reviewer import Reviewer
from ranpilot.troubleshoot.sandbox.client import Hydration
from ranpilot.troubleshoot.scenarios import Scenario

RESULTS, TRACES, RUNTIME = "results.csv", "traces.json", "runtime.json"
MAX_RESULTS_BYTES = 1 << 27


@dataclass
class Answer:
    """The final result for one scenario."""

    scenario: Scenario
    scored: Scored
    hydration: Hydration | None
    review: Review | None
    why_unreviewed: str

    @property
    def prediction(self) -> list[str]:
        """The chosen option ids.

        A scenario that could not be scored gets "insufficient data", or else its first option.
        """
        if chosen := self.review or self.scored.prior:
            return chosen.prediction
        options = self.scenario.options()
        insufficient = [option.id for option in options if option.action == "insufficient"]
        return (insufficient or [option.id for option in options] or ["C1"])[:1]

    @property
    def fallback_reason(self) -> str | None:
        if self.scored.error:
            return "hydration_failed" if self.hydration and self.hydration.error else "malformed_scenario"
        return self.review.fallback_reason if self.review else self.why_unreviewed

    @property
    def changed(self) -> bool:
        return bool(self.scored.prior and self.prediction != self.scored.prior.prediction)

    @property
    def seconds(self) -> float:
        fetching = sum(call.seconds for call in self.hydration.calls) if self.hydration else 0
        return round(fetching + self.scored.seconds + (self.review.seconds if self.review else 0), 6)

    def trace(self) -> dict[str, object]:
        prior, review, prediction = self.scored.prior, self.review, join_ids(self.prediction)
        reason = (review and review.reason) or (prior.reason if prior else f"Not analysed: {self.scored.error}.")
        return {
            "scenario_id": self.scenario.id,
            "completion_id": 0,
            "completion": f"{reason}\n\\boxed{{{prediction}}}",
            "question": self.scenario.question,
            "prediction": prediction,
            "prior": prior and join_ids(prior.prediction),
            "agent_changed_prior": self.changed,
            "fallback_reason": self.fallback_reason,
            "error": self.scored.error,
            "top_templates": prior.top_templates if prior else {},
            "top_options": [o.plain() for o in sorted(prior.options, key=lambda o: -o.score)[:5] if o.score]
            if prior
            else [],
            "hydration_calls": [call.plain() for call in self.hydration.calls] if self.hydration else [],
            "tool_calls": review.tool_calls if review else 0,
            "completions": [attempt.plain() for attempt in review.attempts] if review else [],
            "execution_time_seconds": self.seconds,
        }


class Score(Record):
    iou: float
    exact_match: float
    scenarios: int
    unanswered: int
    """Labelled scenarios with no prediction; each scores zero."""


class RunSummary(Record):
    folder: str
    scenarios: int
    answers_by_action: dict[str, int]
    fallbacks: dict[str, int]
    changed_by_agent: list[str]
    errors: dict[str, str]
    model: Connection | None
    """The reviewing model, and the form of request that its server takes."""
    model_failure: str | None = None
    """Why the model did not review every scenario."""
    choices: int = 0
    """The number of scenarios in which the model was allowed an answer other than the ranker's."""
    model_calls: int
    reviewed: int
    """The number of scenarios that were given to the model."""
    replied: int
    """The number of reviewed scenarios that got any reply."""
    failed_reviews: int
    """The number of reviewed scenarios that got no valid answer."""
    main_failure: str | None
    """The most common failure class of those reviews, with the detail of its first case."""
    score: Score | None

    @property
    def problems(self) -> list[str]:
        """The reasons why the run counts as failed although every scenario has an answer.

        It is empty after a success.
        """
        problems = []
        if self.errors:
            problems.append(f"{len(self.errors)} of {self.scenarios} scenarios could not be analysed")
        if self.model_failure:
            unreviewed = self.scenarios - len(self.errors) - self.reviewed
            problems.append(f"the ranker's answer stands unreviewed in {unreviewed} scenarios: {self.model_failure}")
        elif self.reviewed and not self.replied:
            problems.append(f"no scenario got a reply from the model ({self.main_failure})")
        return problems


def score(predictions: Mapping[str, Iterable[str]], answers: Mapping[str, frozenset[str]]) -> Score:
    values = [
        iou({part.casefold() for part in predictions.get(scenario_id, ())}, {part.casefold() for part in answer})
        for scenario_id, answer in answers.items()
    ]
    return Score(
        iou=sum(values) / len(values),
        exact_match=values.count(1) / len(values),
        scenarios=len(values),
        unanswered=len(answers.keys() - predictions.keys()),
    )


def write_outputs(
    folder: Location, answers: Sequence[Answer], labels: Mapping[str, frozenset[str]], reviewer: Reviewer | None = None
) -> RunSummary:
    """Write the three output files, and return the summary.

    results.csv is written last, so its presence shows that all are complete.
    """
    predictions = {answer.scenario.id: answer.prediction for answer in answers}
    (folder / TRACES).write(json_list(answer.trace() for answer in answers))
    (folder / RUNTIME).write(json_list({"scenario_id": a.scenario.id, "runtime_seconds": a.seconds} for a in answers))
    (folder / RESULTS).write(
        to_csv(["scenario_id", "prediction"], ((key, join_ids(ids)) for key, ids in predictions.items()))
    )
    actions = Counter(
        parse_option(option_id, answer.scenario.labels.get(option_id, "")).action
        for answer in answers
        for option_id in predictions[answer.scenario.id]
    )
    reviews = [answer.review for answer in answers if answer.review]
    margin = (reviewer.limits if reviewer else AgentLimits()).close_margin
    failed = [review.attempts[-1] for review in reviews if review.attempts[-1].failure_class]
    return RunSummary(
        folder=str(folder),
        scenarios=len(answers),
        answers_by_action=dict(actions.most_common()),
        fallbacks=dict(Counter(filter(None, (answer.fallback_reason for answer in answers))).most_common()),
        changed_by_agent=[answer.scenario.id for answer in answers if answer.changed],
        errors={answer.scenario.id: answer.scored.error for answer in answers if answer.scored.error},
        model=reviewer.connection if reviewer else None,
        model_failure=reviewer.failure if reviewer else None,
        choices=sum(offers_a_choice(prior, margin) for answer in answers if (prior := answer.scored.prior)),
        model_calls=sum(item.cost.model_calls for review in reviews for item in review.attempts),
        reviewed=len(reviews),
        replied=sum(any(item.reply for item in review.attempts) for review in reviews),
        failed_reviews=len(failed),
        main_failure=main_failure((item.failure_class, item.detail) for item in failed),
        score=score(predictions, labels) if labels else None,
    )


def read_results(location: Location) -> dict[str, list[str]]:
    """Return the predictions in a results file by scenario id. The file may have been saved by a spreadsheet."""
    text = decode_text(location.read_input(MAX_RESULTS_BYTES))
    header = re.search(r'(?im)^.{0,200}?(scenario[_ ]id|prediction)"? *([,;\t|]).*$', text)
    try:
        rows = (
            list(
                csv.reader(io.StringIO(text[header.start() :], newline=""), delimiter=header[2], skipinitialspace=True)
            )
            if header
            else [[]]
        )
        names = [name.strip().casefold().replace(" ", "_") for name in rows[0]]
        id_column, answer_column = names.index("scenario_id"), names.index("prediction")
    except (ValueError, csv.Error):
        raise InputError(f"{location}: not a results file; it needs the columns scenario_id and prediction") from None
    predictions = {}
    for row in rows[1:]:
        if len(row) > max(id_column, answer_column) and (scenario_id := row[id_column].strip().removeprefix("'")):
            if scenario_id in predictions:
                raise InputError(f"{location}: scenario_id {scenario_id!r} appears twice; keep one row for it")
            predictions[scenario_id] = split_ids("|".join([row[answer_column], *row[len(names) :]]))
    return predictions
