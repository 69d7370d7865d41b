"""The `ranpilot campaign` commands."""

from typing import Annotated

from typer import Argument, Option, Typer

from ranpilot.cli import common
from ranpilot.cli.terminal import Terminal
from ranpilot.errors import IncompleteError

app = Typer(help="Put a model or an agent in a world, with evidence that anyone can check.", no_args_is_help=True)
ContractName = Annotated[
    str, Argument(help="A YAML file, or a built-in name: tutorial, study, notices, tickets or tickets-quick.")
]
EvidenceFolder = Annotated[str, Argument(metavar="DIR", help="A finished campaign's folder.")]
PromptFile = Annotated[str | None, Option(help="A Markdown prompt, as `init` writes.", metavar="FILE")]


@app.command()
def run(
    contract: ContractName = "tutorial",
    out: Annotated[str | None, Option(help="A new folder, or an unfinished campaign to continue.")] = None,
    prompt: PromptFile = None,
    sim_device: common.SimDevice = "auto",
    provider: common.ProviderFlag = "scripted",
    base_url: Annotated[str | None, Option(help="The model server.", rich_help_panel=common.MODEL)] = None,
    model: Annotated[str | None, Option(help="The model, or the script.", rich_help_panel=common.MODEL)] = None,
    model_revision: common.ModelRevision = None,
    device: common.ModelDevice = None,
    api_key_env: common.KeyVariable = None,
    model_option: common.ModelOptions = None,
    model_block: common.ModelBlock = None,
    agent: Annotated[
        str | None,
        Option(help="Your own agent, as the arm under test.", metavar="MODULE:FACTORY", rich_help_panel=common.MODEL),
    ] = None,
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    cache: common.CacheFolder = None,
    as_json: common.Json = False,
) -> None:
    """Run a campaign and print its ranking."""
    from ranpilot.api.campaign import run_campaign
    from ranpilot.report.campaigns import present

    terminal, failure = Terminal(as_json), None
    try:
        result = run_campaign(
            contract,
            out=out,
            prompt=prompt,
            provider=provider,
            model=model,
            base_url=base_url,
            model_revision=model_revision,
            device=device,
            api_key_env=api_key_env,
            model_options=common.assignments(model_option, "--model-option"),
            model_block=model_block,
            agent=agent,
            sim_device=sim_device,
            storage=storage,
            cluster=cluster,
            cache=cache,
            announce=terminal.dashboard,
        )
    except IncompleteError as error:
        result, failure = error.result, error
    except KeyboardInterrupt as interrupt:
        terminal.say(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", [])]))
        raise
    summary, shown = result.summary, present(result.summary)
    terminal.data({"folder": result.folder, "manifest_sha256": result.manifest_sha256} | summary.plain())
    terminal.say(*shown.alerts())
    terminal.table(shown.ranking_table())
    if result.model.settings.provider != "scripted":
        terminal.say(str(result.model))
    if result.model.identity.provider != "scripted":
        terminal.table(shown.cost_table())
    terminal.say(
        *shown.cautions(),
        "",
        f"{summary.runs} runs. Evidence: {result.folder}",
        f"Report: {result.folder}/report.html",
        f"Manifest SHA-256 (keep it elsewhere): {result.manifest_sha256}",
    )
    if failure:
        raise failure


@app.command()
def init(
    folder: Annotated[str, Argument(metavar="DIR")],
    source: Annotated[str, Option("--from", help="The built-in contract to start from.")] = "tutorial",
    fresh_seeds: Annotated[bool, Option("--fresh-seeds", help="Draw episode seeds that nobody has seen.")] = False,
) -> None:
    """Write a commented contract and a prompt to edit."""
    from ranpilot.storage.location import Location
    from ranpilot.worlds.loading import write_starter

    contract, prompt = write_starter(Location.of(folder), source, fresh_seeds=fresh_seeds)
    Terminal().say(f"Wrote {contract} and {prompt}", f"Next: ranpilot campaign run {contract} --prompt {prompt}")


@app.command()
def validate(contract: ContractName = "tutorial", prompt: PromptFile = None, as_json: common.Json = False) -> None:
    """Check a contract without running it."""
    from ranpilot.storage.digests import readable_json, sha256
    from ranpilot.storage.workspace import Workspace
    from ranpilot.worlds.loading import load_contract, load_prompt

    adapter = load_contract(contract, Workspace())
    adapter.require_memory(contract)
    load_prompt(prompt, Workspace(), adapter)
    terms = adapter.contract
    terminal, contract_sha256 = Terminal(as_json), sha256(readable_json(terms.plain()))
    terminal.data({"name": terms.name, "arms": terms.arms, "runs": terms.run_count, "sha256": contract_sha256})
    terminal.say(
        f"{terms.name} is valid: {len(terms.arms)} arms x {terms.episodes} episodes x {terms.schedule.decisions} "
        f"decisions = {terms.run_count} runs.",
        f"Contract SHA-256: {contract_sha256}",
    )


@app.command()
def verify(
    folder: EvidenceFolder,
    manifest_sha256: Annotated[str | None, Option(help="The digest that the campaign printed.")] = None,
    as_json: common.Json = False,
) -> None:
    """Check a campaign's evidence, with no simulation."""
    from ranpilot.api.campaign import read_campaign

    found, terminal = read_campaign(folder, manifest_sha256), Terminal(as_json)
    terminal.data({"verified": True, "runs": found.summary.runs, "manifest_sha256": found.manifest_sha256})
    terminal.say(f"Verified {found.summary.runs} runs.", f"Manifest SHA-256: {found.manifest_sha256}")


@app.command()
def replay(
    folder: EvidenceFolder,
    out: Annotated[str | None, Option(help="A new folder for replay.json.")] = None,
    policy: Annotated[list[str] | None, Option(help="A custom policy's module:function to allow.")] = None,
    world: Annotated[str | None, Option(help="A custom world's module:Class to allow.")] = None,
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    as_json: common.Json = False,
) -> None:
    """Verify a campaign, then run its world again with no cache and no model."""
    from ranpilot.api.campaign import replay_campaign
    from ranpilot.campaign.evidence.replay import REPLAY_FILE
    from ranpilot.storage.workspace import fresh_folder

    out, terminal = out or fresh_folder("replays", "replay"), Terminal(as_json)
    report = replay_campaign(
        folder,
        out=out,
        policies=policy or [],
        world=world,
        storage=storage,
        cluster=cluster,
        announce=terminal.dashboard,
    )
    terminal.data(report.plain())
    terminal.say(report.verdict(), f"Report: {out}/{REPLAY_FILE}")


@app.command()
def compare(
    folders: Annotated[list[str], Argument(metavar="DIR DIR...", help="Finished campaigns on one contract.")],
    report: Annotated[str | None, Option(help="Also write a page with the plots.", metavar="FILE.html")] = None,
    as_json: common.Json = False,
) -> None:
    """Rank the models of several paired campaigns."""
    from ranpilot.api.campaign import compare_campaigns
    from ranpilot.report.campaigns import present

    summary, terminal = compare_campaigns(*folders, report=report).summary, Terminal(as_json)
    shown = present(summary)
    terminal.data(summary.plain())
    terminal.say(*shown.alerts())
    for table in (shown.ranking_table(), shown.comparison_table(), shown.cost_table()):
        terminal.table(table)
    terminal.say(*shown.cautions())
    if report:
        terminal.say(f"Report: {report}")


@app.command()
def suite(
    file: Annotated[str, Argument(metavar="SUITE.yaml", help="Models, prompts and repeats on one contract.")],
    out: Annotated[str | None, Option(help="A new folder, or an unfinished suite to continue.")] = None,
    sim_device: common.SimDevice = "auto",
    storage: common.StorageBlock = None,
    cluster: common.Cluster = None,
    cache: common.CacheFolder = None,
    as_json: common.Json = False,
) -> None:
    """Run several models with their controls, and print a leaderboard."""
    from ranpilot.api.suite import run_suite
    from ranpilot.report.campaign.leaderboard import controls_table, findings, headline, pairs_table, standings_table

    terminal, failure = Terminal(as_json), None
    try:
        found = run_suite(
            file,
            out=out,
            sim_device=sim_device,
            storage=storage,
            cluster=cluster,
            cache=cache,
            announce=terminal.dashboard,
        )
    except IncompleteError as error:
        found, failure = error.result, error
    terminal.data({"folder": found.folder} | found.leaderboard.plain())
    terminal.say(headline(found.leaderboard))
    for table in (standings_table, controls_table, pairs_table):
        terminal.table(table(found.leaderboard))
    terminal.say(*findings(found.leaderboard), f"Leaderboard: {found.folder}/leaderboard.html")
    if failure:
        raise failure


@app.command()
def export(
    folders: Annotated[list[str], Argument(metavar="DIR...", help="Finished campaigns, or a suite's folder.")],
    out: Annotated[str, Option(help="The folder to write.")],
) -> None:
    """Write Parquet, CSV, LaTeX, vector figures and examples for fine-tuning."""
    from ranpilot.api.suite import export_campaigns

    Terminal().say(*export_campaigns(*folders, out=out))
