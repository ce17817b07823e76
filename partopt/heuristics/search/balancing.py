"""Renaming like servers from block to block, so that each holds about as many weights."""

import numpy as np

from partopt.heuristics.search.rows import DEGREE, LAYER, MAIN, PART, SERVER
from partopt.problem.graph import MB
from partopt.relaxation.compiled import Ints
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation


def balanced(relaxation: Relaxation, blocks: list[Segment], rows: Ints) -> Ints:
    """Return a sweep's rows, with the heaviest work of each block on the emptiest servers.

    Blocks meet only in the server of a cut layer, so the others may be renamed freely.
    """
    t, layers, servers = relaxation.tables, rows[:, LAYER], len(relaxation.servers)
    barrier = (rows[:, PART] == MAIN) & (rows[:, DEGREE] > 1)
    weights = np.where(barrier, 0.0, t.weight[layers, rows[:, DEGREE]])
    crowded = np.bincount(rows[:, SERVER], weights, servers) / MB > t.epc / 2
    if not (t.rules.swap_ms_per_byte and crowded.any()) or t.rules.enclave_ms:
        return rows
    mains = np.zeros(len(t.most), np.int64)
    mains[layers[rows[:, PART] == MAIN]] = rows[rows[:, PART] == MAIN, SERVER]
    firsts = [block.first for block in blocks if block.first and not block.chain]
    cuts = np.searchsorted(np.searchsorted(firsts, layers, side="right"), range(1, len(firsts) + 1))
    renamed, names, held = rows.copy(), np.arange(servers), np.zeros(servers)
    for first, part, sizes in zip(
        [0, *firsts], np.split(renamed, cuts), np.split(weights, cuts), strict=True
    ):
        wanted = np.bincount(part[:, SERVER], sizes, servers)
        for group in relaxation.classes if first else ():
            free = np.array([server for server in group if server != mains[first - 1]], np.int64)
            emptiest = names[free][np.argsort(held[names[free]], kind="stable")]
            names[free[np.argsort(-wanted[free], kind="stable")]] = emptiest
        held[names] += wanted
        part[:, SERVER] = names[part[:, SERVER]]
    return renamed
