"""`tickets` as a task for Inspect: `inspect eval ranpilot/tickets --model ...`. It needs the extra `inspect`."""

from typing import Any

from anyio import to_thread
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageTool, ChatMessageUser, GenerateConfig, get_model
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, mean, metric, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolInfo, ToolParams

from ranpilot.worlds.network.conversation import TicketConversation, load_tickets
from ranpilot.worlds.network.summary import HARM_PCT


def _scores(scores: list[SampleScore]) -> list[dict[str, Any]]:
    return [item.score.metadata or {} for item in scores]


@metric
def share_of_oracle() -> Metric:
    """Return the sum of the net gains over the sum of the oracle's."""

    def compute(scores: list[SampleScore]) -> float:
        best = sum(item["oracle_gain_pct"] for item in _scores(scores))
        return float(sum(item.score.as_float() for item in scores) / best) if best else float("nan")

    return compute


@metric
def harm_rate() -> Metric:
    """Return the share of the tickets that ended more than 1% worse."""

    def compute(scores: list[SampleScore]) -> float:
        return float(sum(item["gain_pct"] < -HARM_PCT for item in _scores(scores)) / len(scores))

    return compute


@scorer(metrics=[share_of_oracle(), harm_rate(), mean(), stderr()])
def net_gain() -> Scorer:
    """Score a ticket by its net gain in percentage points."""

    async def score(state: TaskState, target: Target) -> Score:
        metrics = state.store.get("score")
        return Score(value=metrics["net_gain_pct"], metadata=metrics)

    return score


@solver
def work_on_the_ticket(contract: str) -> Solver:
    """Let the model call the ticket's tools, one at a time and within the contract's limits."""
    adapter = load_tickets(contract)
    config = GenerateConfig(parallel_tool_calls=False)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        ticket = await to_thread.run_sync(TicketConversation, adapter, int(state.sample_id))
        state.messages = [ChatMessageUser(content=ticket.prompt)]
        try:
            while ticket.score is None:
                specs = [tool.spec() for tool in ticket.session.tools if tool.is_action or not ticket.session.must_act]
                tools = [
                    ToolInfo(name=spec.name, description=spec.description, parameters=ToolParams(**spec.parameters))
                    for spec in specs
                ]
                state.output = await get_model().generate(state.messages, tools, config=config)
                calls = state.output.message.tool_calls or []
                if len(calls) == 1 and not calls[0].parse_error:
                    text, _ = await to_thread.run_sync(ticket.call, calls[0].function, calls[0].arguments)
                else:
                    text = ticket.refuse("the reply must be one call to a tool, with valid arguments")
                state.messages.append(state.output.message)
                state.messages += [ChatMessageTool(content=text, tool_call_id=c.id, function=c.function) for c in calls]
                state.messages += [] if calls else [ChatMessageUser(content=text)]
        finally:
            # If one of Inspect's own limits ends the sample, the fallback applies, as it does in a campaign.
            while ticket.score is None:
                ticket.refuse("a limit was reached")
            state.store.set("score", ticket.score)
        return state

    return solve


@task
def tickets(contract: str = "tickets") -> Task:
    """Return a contract's tickets as a task. Each sample's id is its seed."""
    terms = load_tickets(contract).contract
    samples = [Sample(input="The solver writes the ticket.", id=seed) for seed in terms.schedule.episode_seeds]
    config = GenerateConfig(temperature=terms.limits.temperature)
    return Task(dataset=samples, solver=work_on_the_ticket(contract), scorer=net_gain(), config=config)
