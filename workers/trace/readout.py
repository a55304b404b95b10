"""From activations to series and probabilities: the alignments and Luce's choice rule."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from schemas.table import Floats, Ints

_TIE = 1e-13
"""Slices that are equal but for rounding count as tied."""


@dataclass(frozen=True)
class Aligned:
    activation: Floats
    """Items x cycles."""
    slices: Ints | None
    history: Floats | None = None
    """Items x cycles x slices, for `average`, whose response strengths need every slice."""


def align(history: Floats, kind: str, specified: int) -> Aligned:
    items, cycles, slices = history.shape
    if kind == "specified":
        return Aligned(history[:, :, specified].copy(), np.full(items, specified))
    if kind == "average":
        return Aligned(history.mean(axis=2), None, history)
    if kind == "max_ad_hoc":
        return Aligned(history.max(axis=2), None)
    flat = history.reshape(items, cycles * slices)
    best = (flat >= flat.max(axis=1, keepdims=True) - _TIE).argmax(axis=1) % slices
    return Aligned(history[np.arange(items), :, best], best)


def log_strengths(aligned: Aligned, biases: Floats, ks: Floats) -> Floats:
    """Return the logarithm of B exp(k a), or for `average` of its mean over slices, as ks x items x cycles."""
    if aligned.history is None:
        strengths = ks[:, None, None] * aligned.activation
    else:
        strengths = np.array([_log_sum_exp(k * aligned.history, axis=2) for k in ks]) - np.log(aligned.history.shape[2])
    return strengths if (biases == 1).all() else strengths + _log(biases)[:, None]


def _log_sum_exp(values: Floats, axis: int | None) -> Floats:
    top = values.max(axis=axis, keepdims=True)
    return np.asarray(np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis))


def _log(biases: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(biases)


def forced_choice(aligned: Aligned, biases: Floats, ks: Floats) -> Floats:
    strengths = log_strengths(aligned, biases, ks)
    strengths = np.exp(strengths - strengths.max(axis=1, keepdims=True))
    return np.asarray(strengths / strengths.sum(axis=1, keepdims=True))


def free_choice(aligned: Aligned, biases: Floats, ks: Floats, log_totals: Floats) -> Floats:
    return np.exp(log_strengths(aligned, biases, ks) - log_totals[:, None])


def scale(aligned: Aligned) -> Floats:
    """Return Allopenna, Magnuson & Tanenhaus's (1998) factor: the best activation, as a share of its own peak."""
    best = np.maximum(aligned.activation.max(axis=0), 0)
    return np.asarray(best / (best.max() or 1.0))


def peaks(layers: Iterable[Floats]) -> tuple[Floats, Ints]:
    """Return each word's greatest activation and its slice, from layers of slices x words."""
    heights, slices = np.zeros(0), np.zeros(0, dtype=np.int64)
    for layer in layers:
        top = layer.max(axis=0)
        if not heights.size:
            heights, slices = np.full(top.size, -np.inf), np.zeros(top.size, dtype=np.int64)
        risen = np.flatnonzero(top > heights + _TIE)
        heights[risen] = top[risen]
        slices[risen] = (layer[:, risen] >= top[risen] - _TIE).argmax(axis=0)
    return heights, slices


def log_totals(layers: Iterable[Floats], kind: str, slices: Ints, biases: Floats, ks: Floats) -> Floats:
    """Return the logarithm of the whole lexicon's response strength, as ks x cycles, one layer at a time."""
    totals, log_biases, words = [], _log(biases), np.arange(biases.size)
    for layer in layers:
        if kind == "average":
            totals.append([_log_sum_exp(k * layer + log_biases, axis=None) - np.log(len(layer)) for k in ks])
        else:
            activation = layer.max(axis=0) if kind == "max_ad_hoc" else layer[slices, words]
            totals.append([_log_sum_exp(k * activation + log_biases, axis=None) for k in ks])
    return np.array(totals).T
