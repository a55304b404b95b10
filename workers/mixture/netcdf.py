"""The draws as a NetCDF file in ArviZ's layout, on the model's scale."""

import io
from collections.abc import Sequence

import h5netcdf
import h5py
import numpy as np

from schemas.table import Floats
from workers.mixture.model import SCALE_OF
from workers.mixture.sampling import Posterior

_AXES = ("chain", "draw")


def draws_file(posterior: Posterior) -> bytes:
    model, buffer = posterior.model, io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        group = _group(file, "posterior", posterior)
        for name, cells in model.design.cells.items():
            labels = [", ".join(label.values()) for label in cells.labels() if label]
            _add(group, name, model.values(posterior.draws, name), f"{name.removesuffix('_prime')}_cell", labels)
        for name, factor in model.design.groupings.items():
            _add(group, SCALE_OF[name], model.values(posterior.draws, SCALE_OF[name]))
            axis = "item" if name == "w" else "participant"
            _add(group, name, model.values(posterior.draws, name), axis, factor.levels)
        group = _group(file, "sample_stats", posterior)
        for name, values in posterior.statistics.items():
            if values.dtype == np.bool_:  # NetCDF has no booleans, and this is how xarray marks them.
                group.create_variable(name, _AXES, data=values.astype(np.int8)).attrs["dtype"] = "bool"
            else:
                group.create_variable(name, _AXES, data=values)
    return buffer.getvalue()


def _group(file: h5netcdf.File, name: str, posterior: Posterior) -> h5netcdf.Group:
    group = file.create_group(name)
    for axis, size in zip(_AXES, posterior.draws.shape[:2], strict=True):
        group.dimensions[axis] = size
        group.create_variable(axis, (axis,), data=np.arange(size))
    return group


def _add(group: h5netcdf.Group, name: str, values: Floats, axis: str = "", labels: Sequence[str] = ()) -> None:
    """Write a parameter, which without labels is a scalar."""
    if not labels:
        group.create_variable(name, _AXES, data=values[..., 0].astype(np.float32))
        return
    if axis not in group.dimensions:
        group.dimensions[axis] = len(labels)
        text = np.array([label.replace("\0", "\ufffd") for label in labels], object)  # HDF5 ends text at NUL.
        group.create_variable(axis, (axis,), h5py.string_dtype(), data=text)
    group.create_variable(name, (*_AXES, axis), data=values.astype(np.float32))
