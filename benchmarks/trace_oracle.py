"""TRACE's equations in plain numpy, every unit in every cycle: the tests' oracle and the benchmark's baseline.

It shares no arithmetic with the service. Names follow docs/trace.md.
"""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from schemas.table import Floats
from schemas.trace.language import Language
from schemas.trace.lexicon import Lexicon
from schemas.trace.parameters import Parameters

U = {1: 2 / 7, 2: 8 / 21, 3: 2 / 7}
Noise = Callable[[str, tuple[int, ...]], Floats | float]
"""Standard normal draws for a layer of a given shape."""


def lg(values: Floats) -> Floats:
    return 0.434294482 * np.log(values)


def positive(values: Floats) -> Floats:
    return np.maximum(values, 0)


def clamp(p: Parameters, values: Floats | float) -> Floats:
    return np.clip(values, p.min_activation, p.max_activation)


def update(p: Parameters, a: Floats, net: Floats, decay: float, rest: Floats | float) -> Floats:
    return clamp(p, a + net * np.where(net > 0, p.max_activation - a, a - p.min_activation) - decay * (a - rest))


def sound(token: str, language: Language, p: Parameters) -> tuple[Floats, float]:
    if token in language.symbols:
        code = language.symbols.index(token)
        return language.patterns[code].reshape(7, 9), language.durations[code]
    assert p.continuum
    step, last = p.continuum.steps // 2 if token == "?" else int(token), p.continuum.steps - 1
    (phi, rho), (phi_to, rho_to) = sound(p.continuum.start, language, p), sound(p.continuum.to, language, p)
    return phi + step * (phi_to - phi) / last, rho + step * (rho_to - rho) / last


def triangle(phi: Floats, rho: float, offsets: Floats, p: Parameters) -> Floats:
    sigma = np.array(p.spread)[:, None] * rho
    heights = p.max_activation - (p.max_activation - max(p.min_activation, 0)) * np.abs(offsets) / sigma
    return phi[:, :, None] * np.where(np.abs(offsets) < np.floor(sigma), heights, 0)[:, None, :]


def input_layer(text: str, language: Language, p: Parameters, slices: int) -> Floats:
    layer, f, z = np.zeros((7, 9, slices)), np.arange(slices), p.delta_input
    for token in re.findall(r"\{...\}|.", text.strip()):
        if z >= slices:
            break
        if len(token) == 1:
            phi, rho = sound(token, language, p)
            layer += triangle(phi, rho, f - z, p)
            z += math.floor(p.delta_input * rho + 0.5)
            continue
        x, n, y = sound(token[1], language, p), int(token[2]), sound(token[3], language, p)
        h_x, h_y = math.ceil(x[1] * max(p.spread)), math.ceil(y[1] * max(p.spread))
        h = f - z + h_x
        layer += triangle(*x, h - h_x, p) * ((h >= 0) & (h < n)) + triangle(*y, h - h_y, p) * ((h >= n) & (h < 2 * h_y))
        z += p.delta_input
    return layer


class Network:
    def __init__(self, language: Language, lexicon: Lexicon, p: Parameters, feature_slices: int = 99) -> None:
        self.language, self.p, self.F = language, p, feature_slices
        self.T = T = feature_slices // p.slices_per_phoneme
        sigma, t, cell = np.array(p.spread)[:, None, None], np.arange(T), np.arange(T)[:, None]
        distance = np.abs(np.arange(feature_slices)[:, None] - p.slices_per_phoneme * t)
        self.windows = positive(1 - distance / sigma) / ((2 * sigma**2 + 1) / (3 * sigma))
        self.phoneme_cells = 1.0 * (((cell == t - 1) | (cell == t)) & (cell <= T - 2))
        lengths = np.array([len(word) for word in lexicon.words])
        self.spelling = np.zeros((lengths.size, lengths.max(), len(language.symbols)))
        for w, word in enumerate(lexicon.words):
            self.spelling[w, range(len(word)), [language.codes[symbol] for symbol in word]] = 1
        # Links by position in the word, from a row's slice to a column's.
        D, k = p.delta_input // p.slices_per_phoneme, np.arange(lengths.max())[:, None, None]
        self.upwards = (t <= T - 2) * sum(U[i] * (cell == t + D * k + D - i) for i in U if i <= 2 * D - 1)
        self.downwards = (t <= T - 2) * sum(U[i] * (cell == t - 2 * k + 2 - i) for i in U)
        self.word_cells = []
        for L in np.unique(lengths):
            end = np.where(t + 2 * L <= T, t + 2 * L, T - 1)
            self.word_cells.append((np.flatnonzero(lengths == L), 1.0 * ((t <= cell) & (cell < end))))
        self.normalised = np.minimum(1, lengths.mean() / lengths)[:, None] if p.length_normalization else 1
        self.R, self.K = np.zeros((lengths.size, 1)), np.ones((lengths.size, 1))
        self.B = np.ones(lengths.size)
        for scales, values in ((p.frequency, lexicon.frequencies), (p.priming, lexicon.primes)):
            self.R[values > 0, 0] += scales.resting_level * lg(scales.resting_constant + values[values > 0])
            self.K[values > 0, 0] += scales.phoneme_word * lg(values[values > 0])
            self.B *= lg(scales.post_activation + values) if scales.post_activation else 1

    def net_to_features(self, heard: Floats, X: Floats, cycle: int) -> Floats:
        p, f = self.p, np.arange(self.F)
        is_presented = ((cycle - 1) * p.slices_per_cycle < f) & (f <= cycle * p.slices_per_cycle)
        others = positive(X).sum(axis=1, keepdims=True) - positive(X)
        return is_presented * clamp(p, p.alpha.input_feature * heard) - p.gamma.feature * others

    def net_to_phonemes(self, X: Floats, P: Floats, W: Floats) -> Floats:
        p, cells, is_inner = self.p, self.phoneme_cells, np.arange(self.T) <= self.T - 2
        below = self.language.patterns @ (positive(X) @ self.windows).reshape(63, self.T)
        spared = cells.sum(axis=0) * (is_inner * positive(P) + self.language.allophones @ P)
        loss = cells @ positive(P).sum(axis=0) @ cells - spared
        sent = np.tensordot(self.spelling, self.K * positive(W), axes=(0, 0))
        above = (sent @ self.downwards).sum(axis=0)
        return p.alpha.feature_phoneme * below - p.gamma.phoneme * loss + p.alpha.word_phoneme * above

    def net_to_words(self, P: Floats, W: Floats) -> Floats:
        p, squares, loss = self.p, positive(W) ** 2, np.empty(W.shape)
        below = 2 * p.alpha.phoneme_word * self.K * np.tensordot(self.spelling, positive(P) @ self.upwards)
        V = np.minimum(3, sum(cells @ squares[words].sum(axis=0) for words, cells in self.word_cells))
        for words, cells in self.word_cells:
            loss[words] = V @ cells - cells.sum(axis=0) * squares[words]
        return p.attention_gain * (below - p.gamma.word * self.normalised * loss) - p.attention_bias

    def states(
        self, text: str, cycles: int, noise: Noise = lambda layer, shape: 0.0
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield the phoneme and word layers, from the initial state on."""
        p, step = self.p, partial(update, self.p)
        heard = input_layer(text, self.language, p, self.F)
        heard = clamp(p, heard + (p.noise.input and p.noise.input * noise("features", heard.shape)))

        def noisy(layer: str, net: Floats) -> Floats:
            return net + p.noise.processing * noise(layer, net.shape) if p.noise.processing else net

        X = np.full(heard.shape, clamp(p, p.rest.feature))
        X = step(X, noisy("features", heard * (np.arange(self.F) == 0)), p.decay.feature, p.rest.feature)
        P = np.full((len(self.language.symbols), self.T), clamp(p, p.rest.phoneme))
        W = clamp(p, p.rest.word) + self.R * np.ones(self.T)
        yield P, W
        for cycle in range(1, cycles):
            X, P, W = (
                step(X, noisy("features", self.net_to_features(heard, X, cycle)), p.decay.feature, p.rest.feature),
                step(P, noisy("phonemes", self.net_to_phonemes(X, P, W)), p.decay.phoneme, p.rest.phoneme),
                step(W, noisy("words", self.net_to_words(P, W)), p.decay.word, p.rest.word + self.R),
            )
            yield P, W


def read_out(
    history: Floats, biases: Floats, shown: list[int], alignment: str, at: int, k: float, choice: str
) -> tuple[Floats, Floats]:
    """Return the shown items' activations and probabilities, cycles x items, from cycles x items x slices."""
    if alignment == "max_post_hoc":
        peaks = [item.argmax() % item.shape[1] for item in history.round(12).transpose(1, 0, 2)]
        a = history[:, np.arange(len(peaks)), peaks]
    else:
        a = {"specified": history[:, :, at], "average": history.mean(axis=2), "max_ad_hoc": history.max(axis=2)}[
            alignment
        ]
    strengths = biases * (np.exp(k * history).mean(axis=2) if alignment == "average" else np.exp(k * a))
    luce = strengths[:, shown] / (strengths if choice == "free" else strengths[:, shown]).sum(axis=1, keepdims=True)
    if choice == "scaled":
        best = a[:, shown].max(axis=1, keepdims=True)
        luce = luce * positive(best) / best.max() if best.max() > 0 else 0 * luce
    return a[:, shown], luce
