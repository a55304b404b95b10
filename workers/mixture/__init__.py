"""Bayesian mixture models of inter-keystroke intervals (Roeser, De Maeyer, Leijten and Van Waes, 2021)."""

from workers.mixture.analysis import run, warm

__all__ = ["run", "warm"]
