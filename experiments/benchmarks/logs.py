"""A made-up log of decisions."""

import numpy as np
import pandas as pd

ARMS = 20
NUMBERS = [f"x{index}" for index in range(5)]


def decisions(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    logging = np.linspace(1, 3, ARMS) / (2 * ARMS)
    action = random.choice(ARMS, rows, p=logging)
    return pd.DataFrame(random.normal(size=(rows, len(NUMBERS))).round(4), columns=NUMBERS).assign(
        segment=random.choice(list("abcdefghij"), rows),
        action=action,
        reward=(random.random(rows) < 0.1 + action / 50).astype(int),
        propensity=logging[action].round(6),
    )
