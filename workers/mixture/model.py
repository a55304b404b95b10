"""A design as arrays: where each parameter sits in one flat vector, and which ones each row reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schemas.mixture.design import Design
from schemas.table import Floats, Ints
from workers.mixture.likelihood import BETA, DELTA, DEPTH, GAP, LANES, SIGMA, THETA, Indices, Tiles, U, V, W

SCALE_OF = {"u": "sigma_u", "w": "sigma_w", "v": "tau"}
LOCATION_OF = {"u": "beta", "w": "beta", "v": "theta"}
"""The parameter that each block of random effects is added to."""
CELL_PARAMETERS = ("beta", "theta", "sigma", "delta", "gap")
_COLUMNS = ("beta", "u", "theta", "v", "w", "sigma", "delta", "gap")


@dataclass(frozen=True)
class Model:
    """The vector holds beta, theta, sigma, delta, gap, the blocks' scales, the blocks u, w and v, and a zero.

    A parameter that the model lacks has an empty slice, and rows read the zero in its place.
    """

    design: Design
    y: Floats
    """Log ms."""

    @cached_property
    def _codes(self) -> dict[str, Ints]:
        cells = {name.replace("sigma_prime", "gap"): cells.codes for name, cells in self.design.cells.items()}
        return cells | {name: factor.codes for name, factor in self.design.groupings.items()}

    @cached_property
    def slices(self) -> dict[str, slice]:
        sizes = {name: int(codes.max()) + 1 for name, codes in self._codes.items()}
        sizes |= {SCALE_OF[name]: 1 for name in self.design.groupings}
        slices, start = {}, 0
        for name in (*CELL_PARAMETERS, *SCALE_OF.values(), *SCALE_OF):
            slices[name] = slice(start, start + sizes.get(name, 0))
            start = slices[name].stop
        return slices

    @property
    def size(self) -> int:
        """The number of parameters, which is also the position of the zero."""
        return self.design.n_params

    @cached_property
    def index(self) -> Indices:
        """(rows, 8): the positions that each row reads."""
        index = np.full((len(self.y), len(_COLUMNS)), self.size, np.uint32)
        for name, codes in self._codes.items():
            index[:, _COLUMNS.index(name)] = self.slices[name].start + codes
        return index

    @cached_property
    def tiles(self) -> Tiles:
        order = np.lexsort((self.y, *self.index[:, [W, BETA, THETA, U, SIGMA, DELTA]].T))
        index = self.index[order]
        depth = _positions_in_runs(index[:, [BETA, THETA, U, SIGMA, DELTA]]) % DEPTH
        lane_of_row = np.cumsum(depth == 0) - 1
        heads, lengths = index[depth == 0], np.bincount(lane_of_row)
        # Neighbouring lanes that update the same parameter would each wait for the last, so they are interleaved.
        shuffled = np.random.default_rng(0).permutation(len(heads))
        lane_order = np.lexsort((shuffled, -lengths, heads[:, SIGMA], heads[:, DELTA]))
        heads, lane_of_row = heads[lane_order], np.argsort(lane_order)[lane_of_row]
        opens_tile = _positions_in_runs(heads[:, [SIGMA, DELTA]]) % LANES == 0
        tile_of_row = (np.cumsum(opens_tile) - 1)[lane_of_row]
        reach = np.bincount(tile_of_row * DEPTH + depth, minlength=opens_tile.sum() * DEPTH).reshape(-1, DEPTH)
        rows = order[np.lexsort((lane_of_row, depth, tile_of_row))]
        return Tiles(
            y=self.y[rows],
            w=self.index[rows, W] if self.design.item else np.empty(0, np.uint32),
            lanes=np.column_stack([heads[:, [BETA, U, THETA, V]], lengths[lane_order]]).astype(np.uint32, order="C"),
            tiles=np.column_stack([heads[opens_tile][:, [SIGMA, DELTA, GAP]], reach]).astype(np.uint32, order="C"),
        )

    def values(self, draws: Floats, name: str) -> Floats:
        """Pick one parameter's draws, with its cells or levels along the last axis."""
        if name == "sigma_prime":
            return self.values(draws, "sigma") + self.values(draws, "gap")
        return draws[..., self.slices[name]]


def _positions_in_runs(keys: Indices) -> Ints:
    """Number each row within its run of equal rows."""
    positions = np.arange(len(keys))
    opens = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    return positions - np.maximum.accumulate(np.where(opens, positions, 0))
