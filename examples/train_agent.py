"""Train an off-the-shelf learner on the link, and enter it in the study.

pip install -e ".[learning]"
python examples/train_agent.py [OUT]
"""

import sys

import gymnasium
import numpy as np
from stable_baselines3 import PPO

import ranpilot

TARGET_BLER = 0.22  # The study's limit is 0.25. The margin allows for the difference between sets of seeds.
ROUNDS, STEPS_PER_ROUND = 20, 4096

env = gymnasium.make("ranpilot/Link-v0")  # This plays 32 training seeds, none of which the study scores.
link = env.unwrapped
# An action does not change the channel, so only the immediate reward matters.
learner = PPO("MlpPolicy", env, gamma=0, learning_rate=1e-3, batch_size=256, ent_coef=0.003, seed=0, device="cpu")


def policy(observation: np.ndarray) -> np.ndarray:
    return learner.predict(observation, deterministic=True)[0]


def training_bler() -> float:
    blers = []
    for seed in link.seeds:
        (observation, _), is_over = env.reset(options={"episode_seed": seed}), False
        while not is_over:
            observation, _, _, is_over, info = env.step(policy(observation))
            blers.append(info["predicted_bler"])
    return float(np.mean(blers))


for _ in range(ROUNDS):
    learner.learn(STEPS_PER_ROUND)
    # The reward charges `price` for BLER. Raising it while the policy misses the target is dual ascent.
    link.price *= np.exp(3 * ((bler := training_bler()) - TARGET_BLER))
    print(f"training BLER {bler:.3f}, price {link.price:.2f}")

result = ranpilot.run_campaign("study", agent=link.as_agent(policy), out=sys.argv[1] if sys.argv[1:] else None)
print(result.arms[["name", "rank", "mean_power_budget", "mean_predicted_bler"]].to_string(index=False))
