"""Arms with Gaussian noise."""

from typing import Any

import jax
import numpy as np
from jax import Array

from jaxbandit.core import checks
from jaxbandit.core.protocols import Environment
from jaxbandit.core.records import Round, Spec
from jaxbandit.envs import priors, rounding


class Gaussian(Environment):
    """Arm `a` pays N(`means[a]`, `std`^2). `means=Normal(arms)` draws them for each seed; `std` may vary by arm."""

    means: Any
    std: Any = 1.0

    def __post_init__(self) -> None:
        means = priors.checked("means", self.means, ("arms",))
        per_arm = checks.ndim(self.std) > 0
        std = checks.array("std", self.std, ("arms",), 0) if per_arm else checks.number("std", self.std, 0)
        if np.shape(std) not in ((), means.shape):
            raise ValueError(f"std must be one number, or {means.shape[0]} to match means, got {np.size(std)}")
        self.set_fields(means=means, std=std)
        priors.check_gaps("means", means)
        rounding.check_spread("std", std, priors.level(means))

    @property
    def spec(self) -> Spec:
        return Spec(arms=self.means.shape[0])

    def init(self, key: Array) -> Any:
        return priors.drawn(self.means, key)

    def draw(self, t: Array, key: Array) -> Array:
        return jax.random.normal(key, dtype=float)

    def round(self, state: Any, t: Array, noise: Array) -> Round:
        means = priors.current(self.means, state)
        return Round(means, means + self.std * noise)
