"""The `ranpilot troubleshoot` commands."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from ranpilot.cli import common
from ranpilot.cli.terminal import Terminal
from ranpilot.errors import IncompleteError, InputError

app = Typer(help="Pick the fix for Track A drive-test scenarios.", no_args_is_help=True)
SANDBOX = "Sandbox"
TRAINED = "models/model_v4_bundle.pkl"
"""The path to which the challenge's own training command writes. Despite its name, it is a folder and not a pickle."""


def _trained_bundle() -> str | None:
    """Return the bundle that `train.py` wrote, in the working folder or else beside the script that was started."""
    places = (Path(TRAINED), Path(sys.argv[0]).resolve().parent / TRAINED)
    return next((str(path) for path in places if path.is_dir()), None)


@app.command()
def run(
    input: Annotated[str, Option(help="A scenario file.")],
    output: Annotated[str, Option(help="The folder for the three output files.")] = "result",
    bundle: Annotated[
        str | None, Option(help="A trained bundle.", show_default=f"{TRAINED}, or else the shipped one")
    ] = None,
    refresh: Annotated[bool, Option("--refresh", help="Fetch, score and ask again, whatever the cache holds.")] = False,
    server_url: Annotated[str, Option(rich_help_panel=SANDBOX)] = "https://localhost:8081/no",
    server_token_env: Annotated[
        str | None, Option(help="The RANPILOT_SANDBOX_* variable that holds the token.", rich_help_panel=SANDBOX)
    ] = None,
    ca_file: Annotated[str | None, Option(help="Certificates to trust.", rich_help_panel=SANDBOX)] = None,
    server_option: Annotated[
        list[str] | None,
        Option(help="concurrency, attempts, backoff_s or timeout_s.", metavar="KEY=VALUE", rich_help_panel=SANDBOX),
    ] = None,
    sandbox_block: Annotated[str | None, Option(help="A Sandbox block.", rich_help_panel=SANDBOX)] = None,
    no_llm: Annotated[bool, Option("--no-llm", help="Use the ranker alone.", rich_help_panel=common.MODEL)] = False,
    provider: common.ProviderFlag = "openai_compatible",
    model_url: Annotated[
        str | None,
        Option("--model-url", "--base-url", show_default="http://localhost:8001/v1", rich_help_panel=common.MODEL),
    ] = None,
    model_name: Annotated[str, Option("--model-name", "--model", rich_help_panel=common.MODEL)] = "Qwen3.5-35B-A3B",
    model_revision: common.ModelRevision = None,
    device: common.ModelDevice = None,
    api_key_env: common.KeyVariable = None,
    model_option: common.ModelOptions = None,
    model_block: common.ModelBlock = None,
    limit: Annotated[
        list[str] | None,
        Option(help="An agent limit, such as deadline_s=30.", metavar="KEY=VALUE", rich_help_panel=common.MODEL),
    ] = None,
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    cache: common.CacheFolder = None,
    as_json: common.Json = False,
) -> None:
    """Answer every scenario of a file."""
    from ranpilot.api.troubleshoot import troubleshoot_scenarios
    from ranpilot.report.troubleshoot import agent_line, counts_table, fallback_alerts, score_line
    from ranpilot.troubleshoot.outputs import RESULTS, RUNTIME, TRACES

    flags = {"url": server_url, "token_env": server_token_env, "ca_file": ca_file}
    terminal, failure = Terminal(as_json), None
    bundle = bundle or (None if storage else _trained_bundle())
    try:
        summary = troubleshoot_scenarios(
            input,
            out=output,
            bundle=bundle,
            use_llm=not no_llm,
            provider=provider,
            model=model_name,
            base_url=model_url,
            model_revision=model_revision,
            device=device,
            api_key_env=api_key_env,
            model_options=common.assignments(model_option, "--model-option"),
            model_block=model_block,
            limits=common.assignments(limit, "--limit"),
            sandbox=flags | common.assignments(server_option, "--server-option"),
            sandbox_block=sandbox_block,
            refresh=refresh,
            storage=storage,
            cluster=cluster,
            cache=cache,
            announce=terminal.dashboard,
        ).summary
    except IncompleteError as error:
        summary, failure = error.result.summary, error
    terminal.data(summary.plain())
    terminal.say(*fallback_alerts(summary))
    terminal.table(counts_table("action", summary.answers_by_action))
    if summary.model:
        terminal.table(counts_table("fallback", summary.fallbacks))
        terminal.say(str(summary.model), agent_line(summary))
    if summary.score:
        terminal.say(score_line(summary.score))
    terminal.say(f"Bundle: {bundle or 'the shipped one, trained on simulated scenarios'}")
    terminal.say(f"{summary.scenarios} scenarios. Wrote {RESULTS}, {TRACES} and {RUNTIME} in {summary.folder}")
    if failure:
        raise failure


@app.command()
def train(
    train_path: Annotated[str | None, Option(help="Labelled scenarios, such as the organisers' train.json.")] = None,
    out: Annotated[str | None, Option(help="The bundle's folder.", show_default="in the experiment's folder")] = None,
    experiment_name: Annotated[str | None, Option(help="The folder under results/experiments.")] = None,
    simulated: Annotated[
        int | None, Option(min=0, help="Simulated scenarios to add.", show_default="the shipped bundle's 12,000")
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="The simulator's seed.")] = None,
    folds: Annotated[int, Option(min=2, max=20)] = 5,
    n_jobs: Annotated[int, Option(help="Fits that run at once; -1 is one a core.")] = -1,
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    cache: common.CacheFolder = None,
    as_json: common.Json = False,
) -> None:
    """Cross-validate the ranker, then fit it on everything and write its bundle."""
    from ranpilot.api.troubleshoot import train_ranker
    from ranpilot.report.troubleshoot import held_out_table, problem_lines, training_alerts, training_table

    terminal = Terminal(as_json)
    result = train_ranker(
        train_path,
        out=out,
        experiment_name=experiment_name,
        simulated=simulated,
        seed=seed,
        folds=folds,
        n_jobs=n_jobs if n_jobs > 0 else None,
        storage=storage,
        cluster=cluster,
        cache=cache,
        announce=terminal.dashboard,
    )
    terminal.data(result.plain())
    terminal.table(training_table(result))
    terminal.table(held_out_table(result))
    terminal.say(*training_alerts(result))
    terminal.say(*(f"Skipped {line}" for line in problem_lines(result.skipped)))
    terminal.say(f"Metrics: {result.experiment}", f"Bundle: {result.bundle}")


@app.command()
def simulate(
    out: Annotated[str, Option(help="The scenario file to write.")],
    count: Annotated[int, Option(min=1, max=100_000)] = 100,
    seed: Annotated[int, Option(min=0, help="The shipped bundle was trained on seed 900000.")] = 1,
    phase: Literal["1", "2", "mixed"] = "mixed",
) -> None:
    """Write labelled scenarios from ranpilot's own simulator."""
    from rich.console import Console
    from rich.progress import track

    from ranpilot.storage.digests import json_list
    from ranpilot.storage.location import Location
    from ranpilot.troubleshoot.simulator import simulate_scenario

    indices = track(range(count), "Simulating", console=Console(stderr=True), transient=True)
    Location.of(out).write(json_list(simulate_scenario(seed, index, phase) for index in indices))
    Terminal().say(f"Wrote {count} simulated scenarios to {out}")


@app.command()
def score(
    results: Annotated[str, Argument(metavar="RESULTS_CSV")],
    labelled: Annotated[str, Argument(metavar="LABELLED_JSON")],
    as_json: common.Json = False,
) -> None:
    """Score a results file against labelled scenarios."""
    from ranpilot.report.troubleshoot import score_line
    from ranpilot.storage.location import Location
    from ranpilot.troubleshoot import outputs
    from ranpilot.troubleshoot.scenarios import load_scenarios

    predictions, answers = outputs.read_results(Location.of(results)), load_scenarios(Location.of(labelled)).answers
    if not answers:
        raise InputError(f"{labelled}: no scenario has an answer; give a labelled file")
    found, terminal = outputs.score(predictions, answers), Terminal(as_json)
    if found.unanswered == found.scenarios:
        raise InputError(f"{results} and {labelled} share no scenario_id; give the file that was answered")
    terminal.data(found.plain())
    terminal.say(score_line(found))


@app.command()
def sandbox(
    file: Annotated[str, Argument(help="Scenarios with their tables.")],
    port: Annotated[int, Option(min=0, max=65535, help="On loopback; 0 takes a free one.")] = 8081,
    prefix: str = "/no",
    tls: Annotated[bool, Option(help="HTTPS with a self-signed certificate.")] = True,
    placeholders: Annotated[str | None, Option(help="Also write the scenarios as placeholders to this file.")] = None,
) -> None:
    """Serve a file's tables with the sandbox's protocol, until Ctrl-C."""
    from ranpilot.storage.digests import json_list
    from ranpilot.storage.location import Location
    from ranpilot.troubleshoot.sandbox.server import SandboxServer, as_placeholders
    from ranpilot.troubleshoot.scenarios import load_scenarios

    source = Location.of(file)
    scenarios = load_scenarios(source).scenarios
    if all(scenario.placeholders() for scenario in scenarios):
        raise InputError(f"{file}: holds only placeholders; give a file with the tables themselves")
    if placeholders:
        if Location.of(placeholders) == source:
            raise InputError("--placeholders would overwrite the tables; name another file")
        entries = json.loads(source.read())
        Location.of(placeholders).write(json_list(as_placeholders(entries if isinstance(entries, list) else [entries])))
    try:
        server = SandboxServer(scenarios, port, prefix, tls=tls)
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
    Terminal().say(f"Serving {len(scenarios)} scenarios at {server.url}")
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
