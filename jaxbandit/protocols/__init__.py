"""The base classes of learners, environments, interactions and metrics, and the records that pass between them.

Every method describes a single run. The engine batches the runs of many seeds and settings.
"""

from jaxbandit.protocols.environment import Environment
from jaxbandit.protocols.interaction import Interaction, Outcome
from jaxbandit.protocols.learner import Identifier, Learner, SlateLearner
from jaxbandit.protocols.metric import Metric, Snapshot, Step
from jaxbandit.protocols.records import Decision, Feedback, Named, Observation
from jaxbandit.protocols.round import Round
from jaxbandit.protocols.slate import Slate, SlateFeedback
from jaxbandit.protocols.spec import UNKNOWN_RANGE, Spec

__all__ = [
    "UNKNOWN_RANGE",
    "Decision",
    "Environment",
    "Feedback",
    "Identifier",
    "Interaction",
    "Learner",
    "Metric",
    "Named",
    "Observation",
    "Outcome",
    "Round",
    "Slate",
    "SlateFeedback",
    "SlateLearner",
    "Snapshot",
    "Spec",
    "Step",
]
