"""Learners, and the bases for writing your own.

An algorithm's file imports public names and its own family's files, so a copy of it runs in any folder.
"""

# These come first, because the other files import them from this package.
from jaxbandit.engine.adapting import IgnoreContext, PerContext, Wrapper, adapt
from jaxbandit.engine.ensemble import Ensemble
from jaxbandit.learners.bases import ArmMoments, ArmStats, DistributionLearner, IndexLearner, ScoreLearner
from jaxbandit.learners.bayesian._posterior import Tallies
from jaxbandit.learners.changing._detector import Detector
from jaxbandit.learners.stochastic.greedy import EpsilonGreedy, ExploreThenCommit, Softmax

# isort: split
from jaxbandit.learners.adversarial.anytime_exp3 import AnytimeEXP3
from jaxbandit.learners.adversarial.exp3 import EXP3, EXP3IX, TsallisINF
from jaxbandit.learners.adversarial.exp3p import EXP3P, EXP3P1
from jaxbandit.learners.adversarial.exp3pp import EXP3PlusPlus
from jaxbandit.learners.adversarial.exp3s import EXP3S
from jaxbandit.learners.bayesian.bayes_ucb import BayesUCB
from jaxbandit.learners.bayesian.beta_thompson import BetaThompson
from jaxbandit.learners.bayesian.gaussian_thompson import GaussianThompson
from jaxbandit.learners.bayesian.gittins import Gittins
from jaxbandit.learners.bayesian.ids import IDS
from jaxbandit.learners.bayesian.knowledge_gradient import KnowledgeGradient
from jaxbandit.learners.changing.detectors import CUSUM, TwoWindows
from jaxbandit.learners.changing.discounted import Discounted, DiscountedUCB
from jaxbandit.learners.changing.glr import GLR
from jaxbandit.learners.changing.restarting import Restarting
from jaxbandit.learners.changing.sliding_window import SlidingWindow, SlidingWindowUCB
from jaxbandit.learners.contextual.associative import ABPNaive, BanditNaive, ExploreThenPredict
from jaxbandit.learners.contextual.exact_marginal import ExactPACBayes
from jaxbandit.learners.contextual.exp4p import EXP4P
from jaxbandit.learners.contextual.linear import LinEpsilonGreedy, LinThompson, LinUCB
from jaxbandit.learners.contextual.logistic import LogisticThompson, LogisticUCB
from jaxbandit.learners.contextual.neural import NeuralLinear
from jaxbandit.learners.contextual.pacbayes import PACBayes
from jaxbandit.learners.contextual.regression import RegressorEpsilonGreedy, SquareCB
from jaxbandit.learners.identification.fixed_budget import UCBE, SequentialHalving, SuccessiveRejects
from jaxbandit.learners.identification.lucb import KLLUCB
from jaxbandit.learners.identification.racing import Racing
from jaxbandit.learners.identification.top_two import TopTwoThompson
from jaxbandit.learners.identification.track_and_stop import TrackAndStop
from jaxbandit.learners.stochastic.gradient import GradientBandit
from jaxbandit.learners.stochastic.imed import IMED
from jaxbandit.learners.stochastic.klucb import KLUCB, FamilyKLUCB
from jaxbandit.learners.stochastic.perturbed import PerturbedHistory
from jaxbandit.learners.stochastic.ucb import MOSS, UCB1, UCBV, UCBTuned
from jaxbandit.learners.stochastic.uniform import Uniform

__all__ = [
    "CUSUM",
    "EXP3",
    "EXP3IX",
    "EXP3P",
    "EXP3P1",
    "EXP3S",
    "EXP4P",
    "GLR",
    "IDS",
    "IMED",
    "KLLUCB",
    "KLUCB",
    "MOSS",
    "UCB1",
    "UCBE",
    "UCBV",
    "ABPNaive",
    "AnytimeEXP3",
    "ArmMoments",
    "ArmStats",
    "BanditNaive",
    "BayesUCB",
    "BetaThompson",
    "Detector",
    "Discounted",
    "DiscountedUCB",
    "DistributionLearner",
    "EXP3PlusPlus",
    "Ensemble",
    "EpsilonGreedy",
    "ExactPACBayes",
    "ExploreThenCommit",
    "ExploreThenPredict",
    "FamilyKLUCB",
    "GaussianThompson",
    "Gittins",
    "GradientBandit",
    "IgnoreContext",
    "IndexLearner",
    "KnowledgeGradient",
    "LinEpsilonGreedy",
    "LinThompson",
    "LinUCB",
    "LogisticThompson",
    "LogisticUCB",
    "NeuralLinear",
    "PACBayes",
    "PerContext",
    "PerturbedHistory",
    "Racing",
    "RegressorEpsilonGreedy",
    "Restarting",
    "ScoreLearner",
    "SequentialHalving",
    "SlidingWindow",
    "SlidingWindowUCB",
    "Softmax",
    "SquareCB",
    "SuccessiveRejects",
    "Tallies",
    "TopTwoThompson",
    "TrackAndStop",
    "TsallisINF",
    "TwoWindows",
    "UCBTuned",
    "Uniform",
    "Wrapper",
    "adapt",
]
