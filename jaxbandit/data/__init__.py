"""Read your own tables, as environments or as logs of decisions. Reading a log does not import JAX."""

from jaxbandit.data.labelled import classification, rewards
from jaxbandit.data.log_reader import log
from jaxbandit.data.logs import Log
from jaxbandit.data.preprocessing import Preprocessing

__all__ = ["Log", "Preprocessing", "classification", "log", "rewards"]
