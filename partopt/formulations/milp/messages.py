"""The time of the message that carries an edge, for (M14)."""

from partopt.formulations.milp.partitions import Partitions
from partopt.formulations.milp.placement import Placement
from partopt.formulations.milp.program import Expression, total
from partopt.problem.cluster import Link


def message_ms(place: Placement, parts: Partitions, i: int, j: int) -> Expression:
    """(M14) A message holds every tensor that runs between the partitions of an edge's ends."""
    program, nodes, cluster = place.program, place.nodes, place.problem.cluster
    times = []
    crossing: dict[Link, list[Expression]] = {}
    for size_bytes, s, t, taken in parts.routes[i, j]:
        if s != t:
            times.append(cluster.message_ms(s, t, size_bytes) * taken)
            crossing.setdefault(Link(cluster.between(s, t).bandwidth_mbps), []).append(taken)
    if not parts.merges or not crossing:
        return total(times)

    over = {link: total(ways) for link, ways in crossing.items()}
    for index, (producer, sizes, consumers) in enumerate(nodes.flows):
        if nodes.leads(j, producer) or (producer == i and j in consumers):
            continue
        readers = [parts.same(j, c) for c in consumers if not nodes.leads(c, i)]
        if not readers or not any(sizes.values()):
            continue
        # A tensor that takes longer than the horizon is ruled out, however much longer.
        cases = [
            (min(link.transfer_ms(size), 2 * place.horizon_ms), taken + place.having(producer, k))
            for link, taken in over.items()
            for k, size in sizes.items()
        ]
        rider_ms = program.quantity(f"rider_{i}_{j}_{index}", max(ms for ms, _ in cases))
        for reader in readers:
            ends = parts.same(i, producer) + reader
            for time_ms, case in cases:
                program.require("M14", rider_ms - time_ms * (ends + case - 3))
        times.append(rider_ms)
    return total(times)
