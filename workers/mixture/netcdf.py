"""The draws as a NetCDF file in ArviZ's layout, on the model's scale."""

import io
from collections.abc import Sequence
from typing import Any

import h5netcdf
import h5py
import numpy as np

from workers.mixture.model import SCALE_OF
from workers.mixture.sampling import Posterior


def draws_file(posterior: Posterior) -> bytes:
    model, buffer = posterior.model, io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        draws, statistics = file.create_group("posterior"), file.create_group("sample_stats")
        for group in (draws, statistics):
            for axis, size in zip(("chain", "draw"), posterior.draws.shape, strict=False):
                group.dimensions[axis] = size
                group.create_variable(axis, (axis,), data=np.arange(size))
        for name, values in posterior.statistics.items():
            variable = statistics.create_variable(name, ("chain", "draw"), data=values.view(_stored(values.dtype)))
            if values.dtype == np.bool_:
                variable.attrs["dtype"] = "bool"  # How xarray marks booleans, which NetCDF lacks.

        def add(name: str, axis: str | None = None, labels: Sequence[str] = ()) -> None:
            values = model.values(posterior.draws, name).astype(np.float32)
            if axis is None:
                draws.create_variable(name, ("chain", "draw"), data=values[..., 0])
                return
            if axis not in draws.dimensions:
                draws.dimensions[axis] = len(labels)
                text = np.array([label.replace("\0", "\ufffd") for label in labels], object)  # HDF5 ends text at NUL.
                draws.create_variable(axis, (axis,), h5py.string_dtype(), data=text)
            draws.create_variable(name, ("chain", "draw", axis), data=values)

        for name, cells in model.design.cells.items():
            axis = f"{name.removesuffix('_prime')}_cell" if cells.factors else None
            add(name, axis, [", ".join(label.values()) for label in cells.labels()])
        for name, factor in model.design.groupings.items():
            add(SCALE_OF[name])
            add(name, "item" if name == "w" else "participant", factor.levels)
    return buffer.getvalue()


def _stored(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.int8) if dtype == np.bool_ else dtype
