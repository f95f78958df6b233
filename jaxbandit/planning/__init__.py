"""The default designs of `plan`. A design is a function from the counts so far to the next day's shares."""

from jaxbandit.planning.designs import epsilon_greedy, thompson

__all__ = ["epsilon_greedy", "thompson"]
