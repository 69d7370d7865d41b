# ranpilot's deployments. `ranpilot deploy` creates them with their work pool and blocks; see docs/operations.md.
name: ranpilot

# Workers import the installed package, so there is no code to pull.
pull: []

definitions:
  pool: &pool
    name: ranpilot

deployments:
  - name: campaign
    description: A campaign on demand. Give `out` an unfinished campaign's folder to continue it.
    entrypoint: ranpilot.flows.campaign:campaign
    work_pool: *pool

  - name: nightly
    description: The study every night, each time in a new folder.
    entrypoint: ranpilot.flows.campaign:campaign
    work_pool: *pool
    parameters: {contract: study}
    concurrency_limit: {limit: 1, collision_strategy: ENQUEUE}
    schedules:
      - {slug: nightly, cron: "0 3 * * *", timezone: UTC, active: true}

  - name: suite
    description: Several models, prompts and repeats on one contract, with a leaderboard.
    entrypoint: ranpilot.flows.suite:suite
    work_pool: *pool

  - name: replay
    description: Verify a finished campaign and simulate it again.
    entrypoint: ranpilot.flows.replay:replay
    work_pool: *pool

  - name: troubleshoot
    description: Answer one Track A scenario file.
    entrypoint: ranpilot.flows.troubleshoot:troubleshoot
    work_pool: *pool

  - name: diagnose
    description: Diagnose a folder of drives, spread over Dask.
    entrypoint: ranpilot.flows.diagnose:diagnose
    work_pool: *pool

  - name: inbox
    description: Troubleshoot the scenario files and diagnose the drives that are new or changed in the inbox folder.
    entrypoint: ranpilot.flows.inbox:inbox
    work_pool: *pool
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}
    schedules:
      - {slug: poll, cron: "*/15 * * * *", timezone: UTC, active: true}

  - name: trace
    description: Trace a city with Sionna RT, on GPU workers where there are any.
    entrypoint: ranpilot.flows.trace:trace
    work_pool: *pool

  - name: train
    description: Cross-validate and fit the troubleshooting ranker.
    entrypoint: ranpilot.flows.train:train
    work_pool: *pool
