# An agent works on 60 tickets, and is scored by what the subscribers get. See docs/tickets.md.
format_version: 3
name: tickets
world: network

tickets:
  # docs/cities.md lists the cities. The held-out ones are left for final measurements of the planner.
  cities: [munich-dense, munich-sparse, etoile-dense, san-francisco-dense]
  budgets: {drives: 2, changes: 4, visits: 2}
  # In percentage points of subscribers' typical throughput.
  prices: {change: 1.0, visit: 2.0}

objective: {direction: maximize, aggregation: total, metric: net_gain_pct}

# Each action (drive, apply, revert, visit or close) ends one decision. These limits are for one decision.
limits: {model_calls: 8, tool_calls: 8, memory: true, output_tokens: 400, decision_timeout_s: 900}

# Any 15 consecutive seeds have the same mix of kinds. A ticket that is not closed in 8 actions is undone.
schedule:
  episode_seeds: {first: 1, count: 60}
  decisions: 8

# `campaign export` writes this many of informed's chats, on training seeds.
training_tickets: 15

comparators:
  - {name: nothing, supervisor: nothing}
  - {name: rule, supervisor: rule}
  - {name: planner, supervisor: planner}
  - {name: informed, supervisor: informed}
  - {name: oracle, supervisor: oracle}
