"""The cycles of TRACE, on plain arrays. docs/trace.md gives the equations.

T is the number of slices in the phoneme and word layers, and `width` is T rounded up to whole vectors. A `block` is
one vector of slices. Rows that are read at an offset have a margin of zeros on either side.
"""

from typing import NamedTuple

import numpy as np

from schemas.table import Floats, Ints
from workers.jit import inlined, kernel
from workers.trace.lanes import LANES, Lanes, any_positive, load, splat, store, where_greater

LINK_EDGE, LINK_CENTRE = 2 / 7, 8 / 21
INHIBITION_CAP = 3.0


class Units(NamedTuple):
    """What the units of one layer have in common."""

    floor: float
    ceiling: float
    decay: float
    rest: float
    inhibition: float
    gain: float
    """Of what comes up from the layer below."""


class FeatureLayer(NamedTuple):
    """Feature slice f = m * j + phase is stored at [phase, j], so that a phoneme's window slides with j."""

    activation: Floats  # rows x m x columns
    net: Floats  # the same; holds any noise on entry, and is zero on return
    exists: Floats  # m x columns: 1 where f < F
    signal: Floats  # rows x slices that sound: the net input that each slice gives when presented
    first_rows: Ints  # 8: where each dimension's rows start
    first_listeners: Ints  # rows + 1: where each row starts in the two arrays below
    listeners: Ints  # the phonemes that have the row's feature
    strengths: Floats
    spreads: Ints  # 7
    margin: int  # columns that the widest spread reaches
    slices_per_cycle: int
    is_quiet: bool  # no unit can rise above zero without input


class Words(NamedTuple):
    """A lexicon in groups of equal length."""

    first_words: Ints  # groups + 1
    lengths: Ints  # groups
    first_links: Ints  # groups: where each group starts in the two arrays below
    reads: Ints  # per word and position: its place in the flat table of excitation
    writes: Ints  # the same, for the table of feedback
    gains: Floats  # words: K
    rests: Floats  # words
    inhibition: Floats  # groups: gamma * lambda
    attention: float
    bias: float
    feedback: float
    spacing: int  # D


class State(NamedTuple):
    phonemes: Floats  # phonemes x width
    words: Floats  # blocks x words x LANES
    awake: Ints  # 1: how many blocks are simulated for every word
    phoneme_noise: Floats  # like `phonemes`, or empty
    word_noise: Floats  # like `words`, or empty
    slices: int


class Recording(NamedTuple):
    words: Ints
    stand_ins: Ints  # the first word of each one's group
    phonemes: Ints
    word_history: Floats  # words x cycles x width
    phoneme_history: Floats  # phonemes x cycles x width
    crowding: Floats  # cycles: the greatest V before its cap, in the state that the cycle started from


@inlined
def _positive(value: Lanes) -> Lanes:
    return where_greater(value, splat(0.0), value, splat(0.0))


@inlined
def _updated(value: Lanes, net: Lanes, rest: float, units: Units) -> Lanes:
    floor, ceiling = splat(units.floor), splat(units.ceiling)
    room = where_greater(net, splat(0.0), ceiling - value, value - floor)
    moved = value - splat(units.decay) * (value - splat(rest)) + net * room
    moved = where_greater(moved, floor, moved, floor)
    return where_greater(ceiling, moved, moved, ceiling)


@kernel
def render(patterns: Floats, durations: Floats, spans: Ints, spreads: Ints, units: Units, sound: Floats) -> None:
    """Add each segment's triangle to `sound`, 63 x F. `spans` holds centre, first and stop."""
    drop = units.ceiling - max(units.floor, 0.0)
    for segment in range(patterns.shape[0]):
        centre = spans[segment, 0]
        for row in range(sound.shape[0]):
            if patterns[segment, row] != 0:
                spread = spreads[row // 9] * durations[segment]
                for f in range(max(spans[segment, 1], 0), min(spans[segment, 2], sound.shape[1])):
                    if abs(f - centre) < int(spread):
                        sound[row, f] += patterns[segment, row] * (units.ceiling - drop * abs(f - centre) / spread)


@kernel
def _update_features(layer: FeatureLayer, units: Units, inhibition: float, live: int, positive: Floats) -> None:
    """Update the first `live` columns, leaving what they sent before in `positive`, between its margins."""
    activation, net, (_, m, columns), stride = layer.activation, layer.net, layer.activation.shape, positive.shape[2]
    margin = (stride - columns) // 2
    for dimension in range(7):
        low, high = layer.first_rows[dimension], layer.first_rows[dimension + 1]
        for phase in range(m):
            for j in range(0, live, LANES):
                exists, total = load(layer.exists, phase * columns + j), splat(0.0)
                for row in range(low, high):
                    total = total + _positive(load(activation, (row * m + phase) * columns + j))
                for row in range(low, high):
                    at = (row * m + phase) * columns + j
                    value = load(activation, at)
                    sent = _positive(value)
                    store(positive, (row * m + phase) * stride + margin + j, sent * exists)
                    arriving = load(net, at) - splat(inhibition) * (total - sent)
                    store(activation, at, _updated(value, arriving, units.rest, units))
                    store(net, at, splat(0.0))


@kernel
def _windows(spreads: Ints, m: int, stride: int, margin: int, gain: float) -> tuple[Ints, Floats]:
    """Return where, in a row of features, a phoneme at slice 0 looks in each dimension, and with what weights."""
    taps, weights = np.zeros((7, 2 * m * margin), np.int64), np.zeros((7, 2 * m * margin))
    for dimension, spread in enumerate(spreads):
        for offset in range(1 - spread, spread):
            taps[dimension, offset + spread - 1] = offset % m * stride + margin + offset // m
            weights[dimension, offset + spread - 1] = gain * 3 * (spread - abs(offset)) / (2 * spread * spread + 1)
    return taps, weights


@kernel
def hear(layer: FeatureLayer, units: Units, gain: float, first: int, stop: int, drive: Floats) -> None:
    """Run cycles `first` up to `stop` of the feature layer, adding what it sends to drive[cycle, phoneme, slice].

    Cycle 0 is the initial update, whose net input is already in the layer.
    """
    net, signal, spreads, first_rows = layer.net, layer.signal, layer.spreads, layer.first_rows
    first_listeners, listeners, strengths = layer.first_listeners, layer.listeners, layer.strengths
    (rows, m, columns), (_, phonemes, width), margin = net.shape, drive.shape, layer.margin
    stride = columns + 2 * margin
    positive, (taps, weights) = np.zeros((rows, m, stride)), _windows(spreads, m, stride, margin, gain)
    for cycle in range(first, stop):
        presented = min(cycle * layer.slices_per_cycle + 1, signal.shape[1])
        for f in range(max((cycle - 1) * layer.slices_per_cycle + 1, 1), presented):
            phase, j = f % m, f // m
            for row in range(rows):
                net[row, phase, j] += signal[row, f]
        live = min(presented // m + 1, columns) if layer.is_quiet else columns
        _update_features(layer, units, units.inhibition if cycle else 0.0, live, positive)
        for j in range(0, min(live + margin, width), LANES):
            for dimension in range(7):
                for row in range(first_rows[dimension], first_rows[dimension + 1]):
                    total, at = splat(0.0), row * m * stride + j
                    for tap in range(2 * spreads[dimension] - 1):
                        total = total + splat(weights[dimension, tap]) * load(positive, at + taps[dimension, tap])
                    for link in range(first_listeners[row], first_listeners[row + 1]):
                        at = (cycle * phonemes + listeners[np.uintp(link)]) * width + j
                        store(drive, at, load(drive, at) + splat(strengths[np.uintp(link)]) * total)


@kernel
def _send_from_phonemes(state: State, spacing: int, exists: Floats, positive: Floats, excitation: Floats) -> int:
    """Pass the phonemes through the three link weights, once for all words. Return how many blocks that can excite."""
    count, width = state.phonemes.shape
    stride, reached = excitation.shape[1], 0
    edge = splat(LINK_EDGE)
    centre, far = (splat(LINK_CENTRE), edge) if spacing > 1 else (splat(0.0), splat(0.0))
    for phoneme in range(count):
        for j in range(0, width, LANES):
            value = _positive(load(state.phonemes, phoneme * width + j)) * load(exists, j)
            store(positive, phoneme * stride + LANES + j, value)
    for phoneme in range(count):
        for j in range(0, width + LANES, LANES):
            at = phoneme * stride + LANES + j + spacing
            value = edge * load(positive, at - 1) + centre * load(positive, at - 2) + far * load(positive, at - 3)
            store(excitation, phoneme * stride + j, value)
            if any_positive(value):
                reached = max(reached, j // LANES + 1)
    return min(reached, width // LANES)


@kernel
def _send_from_words(state: State, words: Words, exists: Floats, active: Ints, feedback: Floats, sums: Floats) -> None:
    """Add up feedback by phoneme and squared activation by word length, from the few units that are above zero."""
    layer, count, writes, gains = state.words, state.words.shape[1], words.writes, words.gains
    for block in range(state.awake[0]):
        in_layer = load(exists, block * LANES)
        for group in range(words.lengths.size):
            first, length, found = words.first_words[group], words.lengths[group], 0
            for word in range(first, words.first_words[group + 1]):  # listed without a branch to mispredict
                active[found] = word
                found += any_positive(load(layer, (block * count + word) * LANES))
            total, links = splat(0.0), words.first_links[group] - first * length
            for place in range(found):
                word = active[place]
                value = _positive(load(layer, (block * count + word) * LANES)) * in_layer
                total = total + value * value
                value = value * splat(gains[word])
                for link in range(links + word * length, links + (word + 1) * length):
                    at = writes[np.uintp(link)] + block * LANES
                    store(feedback, at, load(feedback, at) + value)
            store(sums, group * sums.shape[1] + block * LANES, total)


@inlined
def _end_of_word(t: int, length: int, slices: int) -> int:
    return t + 2 * length if t + 2 * length <= slices else slices - 1


@kernel
def _pool_word_inhibition(words: Words, sums: Floats, slices: int, sending: int, running: Floats) -> float:
    """Set running[l] to the sum of V below cell l, and return the greatest V before its cap."""
    for cell in range(running.size):
        running[cell] = 0.0
    for group in range(words.lengths.size):
        for t in range(min(sending, slices)):
            running[t] += sums[group, t]
            running[_end_of_word(t, words.lengths[group], slices)] -= sums[group, t]
    crowding = greatest = total = 0.0
    for cell in range(slices + 1):
        crowding += running[cell]
        greatest = max(greatest, crowding)
        running[cell] = total
        total += min(max(crowding, 0.0), INHIBITION_CAP)
    for cell in range(slices + 1, running.size):
        running[cell] = running[slices - 1]  # a word that overhangs the edge stops one cell short of it
    return greatest


@kernel
def _update_words(
    state: State, words: Words, units: Units, receives: Floats, excitation: Floats, running: Floats, cells: Floats
) -> None:
    layer, noise, reads, gains, rests = state.words, state.word_noise, words.reads, words.gains, words.rests
    count = layer.shape[1]
    for block in range(layer.shape[0]):
        t = block * LANES
        gain = splat(2 * units.gain * words.attention) * load(receives, t)
        for group in range(words.lengths.size):
            first, length, link = words.first_words[group], words.lengths[group], words.first_links[group]
            inhibition = splat(words.attention * words.inhibition[group])
            loss = inhibition * (load(running, t + 2 * length) - load(running, t)) + splat(words.bias)
            own = inhibition * load(cells, group * cells.shape[1] + t)
            for word in range(first, words.first_words[group + 1] if block < state.awake[0] else first + 1):
                total = load(excitation, reads[np.uintp(link)] + t)
                for position in range(link + 1, link + length):
                    total = total + load(excitation, reads[np.uintp(position)] + t)
                link += length
                at = (block * count + word) * LANES
                value = load(layer, at)
                sent = _positive(value)
                net = total * (gain * splat(gains[np.uintp(word)])) + (own * sent * sent - loss)
                if noise.size:
                    net = net + load(noise, at)
                store(layer, at, _updated(value, net, rests[np.uintp(word)], units))


@kernel
def _update_phonemes(
    state: State, units: Units, arriving: Floats, allophones: Ints, positive: Floats, masks: Floats, totals: Floats
) -> None:
    """`arriving` is the excitation from both sides. Rows 2 and 3 of `masks` mark a unit's left and right cell."""
    layer, (count, width), stride = state.phonemes, state.phonemes.shape, positive.shape[1]
    for j in range(0, width, LANES):
        total = splat(0.0)
        for phoneme in range(count):
            total = total + load(positive, phoneme * stride + LANES + j)
        store(totals, 1 + j, total)
    for j in range(0, width, LANES):
        left, right = load(masks, 2 * width + j), load(masks, 3 * width + j)
        inhibition, here = splat(units.inhibition), load(totals, j + 1)
        loss = inhibition * (left * (load(totals, j) + here) + right * (here + load(totals, j + 2)))
        spared = inhibition * (left + right)
        for pair in range(allophones.shape[0]):
            at = allophones[pair, 0] * width + j
            store(arriving, at, load(arriving, at) + spared * load(layer, allophones[pair, 1] * width + j))
        for phoneme in range(count):
            at = phoneme * width + j
            value = load(layer, at)
            net = load(arriving, at) + (spared * right * _positive(value) - loss)
            if state.phoneme_noise.size:
                net = net + load(state.phoneme_noise, at)
            store(layer, at, _updated(value, net, units.rest, units))


@kernel
def _wake(state: State, words: Words, blocks: int) -> None:
    """Start to simulate every word in further blocks.

    Where nothing has excited them, words of one length are all alike, and the first stands in for its group.
    """
    layer, count = state.words, state.words.shape[1]
    for block in range(state.awake[0], blocks):
        for group in range(words.lengths.size):
            value = load(layer, (block * count + words.first_words[group]) * LANES)
            for word in range(words.first_words[group], words.first_words[group + 1]):
                store(layer, (block * count + word) * LANES, value)
        state.awake[0] = block + 1


@kernel
def _record(state: State, recording: Recording, cycle: int) -> None:
    count, (_, cycles, width) = state.words.shape[1], recording.word_history.shape
    for j in range(0, width, LANES):
        block = j // LANES
        for place in range(recording.words.size):
            word = recording.words[place] if block < state.awake[0] else recording.stand_ins[place]
            value = load(state.words, (block * count + word) * LANES)
            store(recording.word_history, (place * cycles + cycle) * width + j, value)
        for place in range(recording.phonemes.size):
            value = load(state.phonemes, recording.phonemes[place] * width + j)
            store(recording.phoneme_history, (place * cycles + cycle) * width + j, value)


@kernel
def recognise(
    state: State,
    words: Words,
    phoneme_units: Units,
    word_units: Units,
    drive: Floats,
    allophones: Ints,
    masks: Floats,
    stride: int,
    first: int,
    stop: int,
    recording: Recording,
) -> None:
    """Run and record cycles `first` up to `stop` of the phoneme and word layers. Cycle 0 is only recorded.

    The rows of `masks` are 1 where a slice exists, receives across the links, has a left cell and has a right cell,
    then the number of cells that a word of each group occupies.
    """
    count, width = state.phonemes.shape
    positive, excitation, feedback = np.zeros((count, stride)), np.zeros((count, stride)), np.zeros((count, stride))
    arriving, sums = np.zeros((count, width)), np.zeros((words.lengths.size, width))
    running, totals = np.zeros(width + 2 * words.lengths[-1] + 1), np.zeros(width + 2)
    active = np.empty(state.words.shape[1], np.int64)
    exists, receives, cells = masks[0], masks[1], masks[4:]
    edge, centre = splat(words.feedback * LINK_EDGE), splat(words.feedback * LINK_CENTRE)
    for cycle in range(first, stop):
        if cycle:
            _wake(state, words, _send_from_phonemes(state, words.spacing, exists, positive, excitation))
            _send_from_words(state, words, exists, active, feedback, sums)
            sending = state.awake[0] * LANES
            recording.crowding[cycle] = _pool_word_inhibition(words, sums, state.slices, sending, running)
            _update_words(state, words, word_units, receives, excitation, running, cells)
            for phoneme in range(count):
                for j in range(0, width, LANES):
                    at = phoneme * stride + LANES + j
                    above = edge * (load(feedback, at - 1) + load(feedback, at + 1)) + centre * load(feedback, at)
                    below = load(drive, (cycle * count + phoneme) * width + j)
                    store(arriving, phoneme * width + j, below + above * load(receives, j))
                for j in range(0, width, LANES):
                    store(feedback, phoneme * stride + LANES + j, splat(0.0))
            _update_phonemes(state, phoneme_units, arriving, allophones, positive, masks, totals)
        _record(state, recording, cycle)
