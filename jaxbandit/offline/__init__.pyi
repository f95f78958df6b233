from .certificates import Certificate as Certificate
from .certificates import certify as certify
from .evaluation import evaluate as evaluate
from .overlap import OverlapWarning as OverlapWarning
from .readable_rules import rules as rules
from .replaying import Replay as Replay
from .replaying import replay as replay
from .simulated_log import simulate_log as simulate_log
