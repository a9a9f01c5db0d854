"""Pictures of graphs, through Graphviz."""

from graphops.drawing.pictures import Drawing, draw

__all__ = ["Drawing", "draw"]
