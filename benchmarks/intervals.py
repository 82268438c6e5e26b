"""Figures with their 95% confidence intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats


def proportion(outcomes: Sequence[bool]) -> str:
    """How many of the outcomes are true, with Wilson's interval."""
    interval = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    return f"{sum(outcomes)} of {len(outcomes)} ({interval.low:.0%} to {interval.high:.0%})"


def ratio_of_means(base: Sequence[float], other: Sequence[float]) -> float:
    """The mean of `other` over the mean of `base`."""
    return float(np.mean(other) / np.mean(base))


def estimate(statistic: Callable[..., Any], *samples: Sequence[float]) -> str:
    """A statistic of paired samples, with its bootstrap interval."""
    if np.ptp(samples) == 0:  # no interval can be drawn from equal values
        return f"{statistic(*samples):.2f}"
    interval = stats.bootstrap(samples, statistic, paired=True, vectorized=False, rng=0).confidence_interval
    return f"{statistic(*samples):.2f} ({interval.low:.2f} to {interval.high:.2f})"
