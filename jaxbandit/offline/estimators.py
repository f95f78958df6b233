"""The estimates of a policy's mean reward, or of the difference between two policies, and their limits.

For the limits, each estimator leaves out the choices that are missing from the log. Those then get the worst reward
for the lower limit, and the best for the upper limit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxbandit.data import Log
from jaxbandit.data.blocks import blocks
from jaxbandit.offline import missing, models, overlap, uncertainty


def self_normalised(weights: np.ndarray, rewards: np.ndarray) -> float:
    """The weighted mean of the rewards. It is NaN if all weights are 0."""
    return float(np.einsum("i,i", weights, rewards) / (weights.sum() or np.nan))


class Side(NamedTuple):
    """Some choices whose rewards are added (`sign` 1) or subtracted (`sign` -1), with one value per row of the log.

    Attributes:
        expected: The model's reward for the choices.
        lacking: The probability of the choices that are missing from the log.
        guessed: The model's reward for the missing choices.
        located: Whether we know which choices are missing. If not, `lacking` is an unbiased estimate.
        mean: The self-normalised mean reward of the choices in the log.
        scale: The factor that gives the weights the sum that they should have.
    """

    sign: int
    choices: missing.Choices
    expected: np.ndarray
    lacking: np.ndarray
    guessed: np.ndarray
    located: bool
    mean: float
    scale: float

    @classmethod
    def of(
        cls,
        log: Log,
        propensities: np.ndarray,
        groups: np.ndarray | None,
        model: models.Fitted,
        sign: int,
        choices: missing.Choices,
        owner: str,
    ) -> "Side":
        """Find what the log lacks of `choices`, and warn of poor overlap in the name of `owner`."""
        expected, lacking, guessed = np.zeros((3, len(log)))
        for part in blocks(len(log), len(log.preprocessing.features)):
            expected[part] = model.expected(part, choices.at(part))
        for rows, table in missing.find(log, propensities, choices):
            lacking[rows], guessed[rows] = table.sum(axis=1), model.expected(rows, table)
        located = overlap.check(log, propensities, groups, choices, lacking, owner)
        if not located:
            lacking = choices.mass - choices.weights
        total = choices.weights.sum()
        mean = self_normalised(choices.weights, log.rewards) if total else 0.0
        scale = (choices.mass.sum() - lacking.sum()) / total if total else 0.0
        return cls(sign, choices, expected, lacking, guessed, located, mean, scale)

    def terms(self, part: slice, rewards: np.ndarray, residuals: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For IPS, SNIPS and DR: each row's term for the choices in the log, and its derivative in the reward."""
        weights = self.choices.weights[part]
        ips = weights * rewards, weights
        if not self.located:  # the other two fill in the missing choices, and we cannot tell how much that adds
            return [ips] * 3
        shares = self.scale * weights
        snips = shares * (rewards - self.mean) + self.mean * (self.choices.mass[part] - self.lacking[part])
        return [ips, (snips, shares), (self.expected[part] - self.guessed[part] + weights * residuals, weights)]


def limits(
    sides: Sequence[Side],
    rewards: np.ndarray,
    residuals: np.ndarray,
    noise: np.ndarray,
    groups: np.ndarray | None,
    possible: uncertainty.RewardRange,
) -> list[tuple[uncertainty.Terms, uncertainty.Terms]]:
    """For IPS, SNIPS and DR, the terms of the lower limit and of the upper limit. The first side has the sign 1.

    `noise` is added to every term. It sums to 0, and varies as much as the estimate of the policy does.
    """
    lacks = any(side.lacking.any() for side in sides)
    summaries = []
    for part in blocks(len(rewards)) if groups is None else [slice(None)]:
        reward = rewards[part]
        linear, *subtracted = (side.terms(part, reward, residuals[part]) for side in sides)
        for other in subtracted:
            linear = [(ours[0] - theirs[0], ours[1] - theirs[1]) for ours, theirs in zip(linear, other, strict=True)]
        linear = [(terms + noise[part], slopes) for terms, slopes in linear]
        fills = [
            sum(side.lacking[part] * pick(side.sign * possible.low, side.sign * possible.high) for side in sides)
            for pick in ((min, max) if lacks else ())
        ]
        summaries.append(
            [
                [uncertainty.summarise(terms + fill, slopes, reward, possible, groups) for fill in fills]
                or [uncertainty.summarise(terms, slopes, reward, possible, groups)]
                for terms, slopes in linear
            ]
        )
    return [
        (uncertainty.pooled([ends[0] for ends in parts]), uncertainty.pooled([ends[-1] for ends in parts]))
        for parts in zip(*summaries, strict=True)
    ]
