"""The nodes of compiled graphs, as a file beside a trace lists them."""

import msgspec

from profboard.model.details import GraphNode


class NodeTable(msgspec.Struct, frozen=True):
    graphs: dict[str, dict[int, GraphNode]]
    """By the name of the graph's generated file, then by the node's position in the graph."""
