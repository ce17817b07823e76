"""Plans that heed the price of resident weights, which the relaxation keeps for nothing."""

import random
from collections.abc import Callable, Iterator

from partopt.heuristics.search.balancing import balanced
from partopt.heuristics.search.grouping import groupings
from partopt.heuristics.search.layerwise import BUDGET, LayerwisePlanner
from partopt.heuristics.search.reserving import reserving_rows
from partopt.heuristics.search.touring import tour
from partopt.relaxation.compiled import Ints
from partopt.relaxation.segments import Segment
from partopt.relaxation.tables import Relaxation, charged


def priced_starts(
    relaxation: Relaxation,
    blocks: list[Segment],
    rng: random.Random,
    effort: float,
    stopped: Callable[[], bool],
) -> Iterator[tuple[str, Ints]]:
    """Yield such plans, each with the name of its family."""
    t = relaxation.tables
    if not (per_byte_ms := t.rules.swap_ms_per_byte + t.rules.cold_ms_per_byte):
        return
    # Weights that do not fit are streamed, which moves the balance between servers.
    streaming = LayerwisePlanner(relaxation, charged(t, 2 * per_byte_ms), blocks, rng)
    swept = streaming.sweep_twice(effort * BUDGET / 2, stopped, effort)
    for rows in () if stopped() else groupings(relaxation, balanced(relaxation, blocks, swept)):
        yield "streaming", rows
    if not stopped() and (exits := tour(streaming, relaxation)):
        for rows in groupings(relaxation, streaming.sweep(0, stopped, 0, exits)):
            yield "touring", rows
    for rows in reserving_rows(relaxation, rng, effort * BUDGET / 6, stopped):
        yield "reserving", rows
