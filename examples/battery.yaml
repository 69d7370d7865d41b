# A contract on the world in battery.py.
name: battery
world: battery:Battery
settings: {capacity_kwh: 8}

objective: {direction: minimize, aggregation: total, metric: cost}

# A decision may be one forecast and then the action. The model remembers its episode.
limits: {model_calls: 2, tool_calls: 2, memory: true}
fallback: {tool: set_battery, arguments: {mode: idle}}

schedule:
  episode_seeds: {first: 1, count: 8}
  decisions: 24

comparators:
  - {name: idle, supervisor: static, params: {tool: set_battery, arguments: {mode: idle}}}
  - {name: trader, supervisor: "battery:Trader"}
