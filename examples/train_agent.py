"""Train an off-the-shelf learner on the link, and enter it in the study.

pip install -e ".[learning]"
python examples/train_agent.py [OUT [CONTRACT]]
"""

import copy
import sys

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import ranpilot

TARGET_BLER = 0.22  # The study's limit is 0.25. The margin allows for the difference between sets of seeds.
ROUNDS, STEPS_PER_ROUND = 20, 4096

out = sys.argv[1] if sys.argv[1:] else None
contract = sys.argv[2] if sys.argv[2:] else "study"

# This plays 32 training seeds, none of which the contract scores.
link = gymnasium.make("ranpilot/Link-v0", contract=contract).unwrapped
# The copies share the simulated slots. The network chooses their actions in one batch, which is much faster.
envs = DummyVecEnv([lambda: copy.copy(link)] * len(link.seeds))
# An action does not change the channel, so only the immediate reward matters.
settings = {"gamma": 0, "n_steps": 64, "batch_size": 256, "learning_rate": 1e-3, "ent_coef": 0.003}
learner = PPO("MlpPolicy", envs, **settings, seed=0, device="cpu")


def policy(observation: np.ndarray) -> np.ndarray:
    return learner.predict(observation, deterministic=True)[0]


def training_bler() -> float:
    """Play each training seed once, and return the policy's mean BLER."""
    envs.set_options([{"episode_seed": seed} for seed in link.seeds])
    observations, is_over, blers = envs.reset(), [False], []
    while not all(is_over):
        observations, _, is_over, infos = envs.step(policy(observations))
        blers += [info["predicted_bler"] for info in infos]
    return float(np.mean(blers))


price = link.price
for _ in range(ROUNDS):
    learner.learn(STEPS_PER_ROUND)
    # The reward charges `price` for BLER. Raising it while the policy misses the target is dual ascent.
    price *= np.exp(3 * ((bler := training_bler()) - TARGET_BLER))
    envs.set_attr("price", price)
    print(f"training BLER {bler:.3f}, price {price:.2f}")

result = ranpilot.run_campaign(contract, agent=link.as_agent(policy), out=out)
print(result.arms[["name", "rank", "mean_power_budget", "mean_predicted_bler"]].to_string(index=False))
