"""Finding how many calls a server serves at once, by timing bursts of trial calls.

Real calls are never used for this, because those that queued would have their wait charged to the model.
"""

from functools import partial

from ranpilot.agent.channel import Channel, Exchange
from ranpilot.agent.client import ModelClient
from ranpilot.agent.errors import CallError, ServerError
from ranpilot.agent.gate import Gate, in_background
from ranpilot.agent.messages import Reply, Request
from ranpilot.agent.trial import MIN_TIMEOUT_S, ModelTask

BURSTS = (3, 8, 32)
SERVED_WITHIN = 1.7
"""A call counts as served at once if it takes at most this multiple of a lone call. One that queued takes double."""
SHARE_TO_GO_ON = 2 / 3
"""The share of a burst that must be served at once for a larger one to be tried. Latency varies, so it is under 1."""


def find_capacity(client: ModelClient, task: ModelTask, wanted: int) -> int:
    """Return how many calls to keep in flight: at most `wanted`, and at most the largest burst."""
    # Without the allowance, reasoning is cut off at the answer's limit, so the calls are cheap and equally long.
    for form in (client.form.replace(reasoning_tokens=0), client.form):
        request = task.trial_request(form)
        if (alone := task.try_out(client, request)).reply:
            break
    else:
        return 1
    capacity, quickest_s = 1, alone.cost.latency_s
    for size in sorted({min(size, wanted) for size in BURSTS}):
        timeout_s = max(MIN_TIMEOUT_S, 2 * size * quickest_s)
        burst = _burst(client, request, size, timeout_s)
        if _shows_an_outage(burst):
            task.try_out(client, request)  # This waits until the server answers again.
            burst = _burst(client, request, size, timeout_s)
        latencies = [item.latency_s for item in burst if isinstance(item.result, Reply)]
        quickest_s = min([quickest_s, *latencies])
        served = sum(latency <= SERVED_WITHIN * quickest_s for latency in latencies)
        capacity = max(capacity, served)
        if served < SHARE_TO_GO_ON * size or len(latencies) < size:
            break
    return capacity


def _burst(client: ModelClient, request: Request, size: int, timeout_s: float) -> list[Exchange]:
    """Send a request several times at once. Wait for all, so that none is left in the server's queue."""
    wide_open = Channel(client.provider, client.notify, Gate(size))
    calls = [in_background(partial(wide_open.send, request, timeout_s)) for _ in range(size)]
    client.requests += size
    burst = [call.result() for call in calls]
    with wide_open.gate.turn():  # This waits out any Retry-After.
        return burst


def _shows_an_outage(burst: list[Exchange]) -> bool:
    """Return whether the burst failed in another way than a limit on concurrency would explain."""
    errors = [item.result for item in burst if isinstance(item.result, CallError)]
    return len(errors) == len(burst) or any(
        isinstance(error, ServerError) and error.failure_class != "rate_limited" for error in errors
    )
