"""Running a model over much data, on the workers of a Dask cluster. It needs the `dask` extra."""

from graphops.distributed.arrays import compute, map_array
from graphops.distributed.crashes import WorkerCrashError
from graphops.distributed.files import map_files

__all__ = ["WorkerCrashError", "compute", "map_array", "map_files"]
