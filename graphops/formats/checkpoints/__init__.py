"""TensorFlow's checkpoints: the V2 bundle (an index and data shards) and the older V1 file."""

from graphops.formats.checkpoints.locating import find_checkpoint
from graphops.formats.checkpoints.reading import Checkpoint, read_checkpoint
from graphops.formats.checkpoints.writing import write_checkpoint

__all__ = ["Checkpoint", "find_checkpoint", "read_checkpoint", "write_checkpoint"]
