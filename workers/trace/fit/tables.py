"""The model's curves along each account's range, simulated once for all participants."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schemas.trace.accounts import Accounts
from schemas.trace.experiment import Experiment
from schemas.trace.gaze import Gaze
from schemas.trace.parameters import Parameters
from workers.trace.fit.kernels import CurveTable
from workers.trace.listener import Setting, responses


@dataclass(frozen=True)
class Star:
    """Curves at one set of parameters, and along each axis through it."""

    centre: Parameters
    at_centre: CurveTable
    along: dict[str, CurveTable]
    runaways: list[str]


def simulate_star(
    experiment: Experiment, gaze: Gaze, accounts: Accounts, centre: Parameters, advance: Callable[[float], None]
) -> Star:
    axes, ks = list(accounts.axes.values()), accounts.k.values
    networks = [centre, *(setting for axis in axes for setting in axis.settings(centre))]
    names = ["the baseline", *(f"{axis.parameter} = {value:.3g}" for axis in axes for value in axis.values)]
    table = np.zeros((len(networks), ks.size, len(gaze.cell_trials), len(gaze.areas), experiment.cycles), np.float32)
    cells: list[list[int]] = [[] for _ in experiment.stimuli]
    for cell, trials in enumerate(gaze.cell_trials):
        for trial in trials:
            cells[trial].append(cell)
    pooling = np.zeros((len(gaze.areas), 1 + max(map(max, gaze.areas.values()))))
    for area, places in enumerate(gaze.areas.values()):
        pooling[area, places] = 1 / len(places)
    runaways: dict[str, None] = {}
    for trial, place, response in responses(experiment, [Setting(network, ks) for network in networks], (), advance):
        by_area = pooling @ response.words.probability[:, : pooling.shape[1]]
        for cell in cells[trial]:
            table[place, :, cell] += by_area / gaze.cell_trials[cell].size
        if response.runaway_cycle is not None:
            runaways[names[place]] = None
    at_centre, *along = np.split(table, np.cumsum([1, *(axis.nodes for axis in axes)])[:-1])
    return Star(centre, at_centre, dict(zip(accounts.axes, along, strict=True)), list(runaways))
