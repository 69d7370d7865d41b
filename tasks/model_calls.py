"""A call to a model as a task. It runs in the flow's process, where the model's key is."""

from typing import Any

from prefect import get_run_logger, task

from ranpilot.agent.attempts import CallResult
from ranpilot.agent.call import Call
from ranpilot.agent.errors import RetryError
from ranpilot.runtime.chunks import Sealed
from ranpilot.runtime.flow_run import UNSTORED, run_name

MAX_RETRIES = 1000
"""This is never reached, because the call itself limits its retries and waits between them."""


@task(
    name="model call",
    task_run_name=run_name("{call.value.name}"),
    retries=MAX_RETRIES,
    retry_condition_fn=lambda task, task_run, state: isinstance(state.data, RetryError),
    **UNSTORED,
)
def model_call(call: Sealed[Call[Any]]) -> Sealed[CallResult[Any]]:
    """Make one try at a call. Only a server error is retried, and never an invalid or late answer."""
    result = call.value.try_once()
    get_run_logger().info(call.value.describe(result))
    return Sealed(result)
