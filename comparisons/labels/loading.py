"""A trace in any of its forms, as a tree with a group called posterior."""

import subprocess
import sys
from os import PathLike
from pathlib import Path

import xarray as xr

from comparisons.labels.layout import sampled
from em import InputError

type Trace = xr.DataTree | xr.Dataset | str | PathLike[str]

_STRUCTURE_SECONDS = 20  # a hundred times what it takes; the draws are not read, so their size does not matter
_READ_STRUCTURE = """
import sys, h5py

def read(name, item):
    dict(item.attrs)
    if isinstance(item, h5py.Dataset) and item.dtype == object:
        item[()]

with h5py.File(sys.argv[1]) as file:
    read("/", file)
    file.visititems(read)
"""


def as_tree(trace: Trace) -> xr.DataTree:
    """A file is loaded into memory and closed. Draws that stand in no group are the posterior."""
    if isinstance(trace, str | PathLike):
        trace = _read(Path(trace))
    if isinstance(trace, xr.Dataset):
        trace = xr.DataTree.from_dict({"posterior": trace})
    if not isinstance(trace, xr.DataTree):
        raise InputError(f"a trace is a DataTree, a Dataset or the path of a netCDF file, not {type(trace).__name__}")
    if trace.is_leaf and sampled(trace.to_dataset()):
        return as_tree(trace.to_dataset())
    return trace.map_over_datasets(_with_distinct_axes)


def _with_distinct_axes(dataset: xr.Dataset) -> xr.Dataset:
    """xarray cannot index a matrix whose axes share a name, so the second `state` becomes `state_2`."""
    renamed = {}
    for name, variable in dataset.variables.items():
        if len(set(variable.dims)) < variable.ndim:
            counts = [variable.dims[: axis + 1].count(dim) for axis, dim in enumerate(variable.dims)]
            dims = [dim if count == 1 else f"{dim}_{count}" for dim, count in zip(variable.dims, counts, strict=True)]
            renamed[name] = xr.Variable(dims, variable.data, variable.attrs)
    return dataset.assign(renamed)


def _read(path: Path) -> xr.DataTree:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        _try_structure(path)
        return xr.load_datatree(path, engine="h5netcdf")
    except MemoryError:
        raise
    except Exception as error:  # damage surfaces as whatever HDF5, h5netcdf or xarray was doing at the time
        raise InputError(f"cannot read {path} as a netCDF trace: {error}") from error


def _try_structure(path: Path) -> None:
    """HDF5 loops for ever on some damage, so a process that can be stopped reads the names and attributes first."""
    command = [sys.executable, "-P", "-c", _READ_STRUCTURE, str(path)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_STRUCTURE_SECONDS)
    except subprocess.TimeoutExpired:
        raise OSError(f"its structure was not read in {_STRUCTURE_SECONDS} seconds, so it is likely damaged") from None
    if done.returncode:
        raise OSError(done.stderr.strip().rpartition("\n")[2] or "it is damaged")
