"""What each partition of a plan runs, and what it sends."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from onnx import NodeProto, helper

from partopt.datasets.networks.layers import Row
from partopt.datasets.networks.network import Network
from partopt.datasets.networks.protos import distinct, reads, rewired
from partopt.datasets.networks.sharding import shard_layer
from partopt.problem.evaluator import Schedule


@dataclass
class Piece:
    """The part of a network that one partition holds."""

    nodes: list[NodeProto]
    outputs: list[str] = field(default_factory=list)
    receives: dict[int, list[str]] = field(default_factory=dict)
    """The tensors that it takes from each earlier piece."""


def cut(network: Network, rows: Sequence[Row], schedule: Schedule) -> list[Piece]:
    """Return the pieces of a valid plan, in its order."""
    members = [[schedule.graph.layers[m].name for m in run.members] for run in schedule.runs]
    home = {name: index for index, names in enumerate(members) for name in names}
    nodes: dict[str, list[NodeProto]] = {}
    for row in rows:
        if row.node is None:
            source = row.dependencies[0]
            together = home[row.name] == home[source]
            nodes[row.name] = [] if together else [_relay(network, row, nodes[source][0])]
        elif row.name in schedule.plan.splits:
            nodes |= shard_layer(network, row.node, schedule.plan.splits[row.name])
        else:
            nodes[row.name] = [rewired(row.node, row.name)]
    pieces = [Piece([node for name in names for node in nodes[name]]) for names in members]

    maker = {t: i for i, piece in enumerate(pieces) for node in piece.nodes for t in node.output}
    leaving = dict.fromkeys(network.outputs)
    for index, piece in enumerate(pieces):
        for name in dict.fromkeys(name for node in piece.nodes for name in reads(node)):
            if maker.get(name, index) != index:
                piece.receives.setdefault(maker[name], []).append(name)
                leaving[name] = None
    for name in leaving:
        # An output that is a constant or an input has no maker, and leaves the last piece.
        pieces[maker.get(name, -1)].outputs.append(name)
    return pieces


def _relay(network: Network, row: Row, source: NodeProto) -> NodeProto:
    """Route one output of a node through the other partition where the plan puts its row."""
    (name,) = row.tensors
    sent = distinct(f"{name}#sent", network.types)
    source.output[list(source.output).index(name)] = sent
    network.types[sent], network.sizes[sent] = network.types[name], network.sizes[name]
    return helper.make_node("Identity", [sent], [name], row.name)
