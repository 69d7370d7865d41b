"""One module for each way to reach a model. `ranpilot.agent.registry` lists them by name."""
