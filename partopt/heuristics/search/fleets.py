"""Fewer servers and fewer links, since a cold start pays for each one that a plan uses."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partopt.relaxation.tables import Relaxation

_SIZES = (2, 3, 4, 5, 6, 8, 12, 16)


def fleets(relaxation: Relaxation) -> Iterator[list[Relaxation]]:
    """Yield the ways to use a few of the best servers, for each number of them in rising order."""
    t = relaxation.tables
    alone_ms = t.task_ms[:, 1].sum(axis=0)
    hub = int(alone_ms.argmin())
    ranked = np.lexsort((relaxation.message_ms(float(t.output.mean()))[hub], alone_ms)).tolist()
    for size in itertools.takewhile(lambda size: size <= len(ranked), _SIZES):
        fleet = _among(relaxation, ranked[:size])
        if ways := [_star(fleet)] * (size > 2) + [fleet] * (size < len(ranked)):
            yield ways


def _among(relaxation: Relaxation, chosen: list[int]) -> Relaxation:
    t, pairs = relaxation.tables, np.ix_(chosen, chosen)
    tables = t._replace(
        task_ms=np.ascontiguousarray(t.task_ms[:, :, chosen]),
        speed=t.speed[chosen],
        epc=t.epc[chosen],
        hop_ms=t.hop_ms[pairs],
        byte_ms=t.byte_ms[pairs],
    )
    groups = ([chosen.index(s) for s in group if s in chosen] for group in relaxation.classes)
    servers = [relaxation.servers[server] for server in chosen]
    return Relaxation(relaxation.problem, tables, servers, list(filter(None, groups)), False)


def _star(fleet: Relaxation) -> Relaxation:
    """Return a fleet whose servers pay a handshake for each message that bypasses the first."""
    t = fleet.tables
    hop_ms = t.hop_ms.copy()
    hop_ms[1:, 1:] += t.rules.handshake_ms * (1 - np.eye(len(hop_ms) - 1))
    spokes = ([server for server in group if server] for group in fleet.classes)
    return replace(fleet, tables=t._replace(hop_ms=hop_ms), classes=[[0], *filter(None, spokes)])
