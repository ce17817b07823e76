"""Random changes to a window of rows. Each keeps the rows in an order in which they can run."""

import numpy as np

from partopt.heuristics.search.rows import COLUMNS, DEGREE, JOIN, LAYER, MAIN, PART, SERVER, STREAM
from partopt.heuristics.search.timing import Workspace, stamp
from partopt.relaxation.compiled import Ints, inlined
from partopt.relaxation.tables import Tables


@inlined
def _pick(choices: int) -> int:
    return int(np.random.random() * choices)


@inlined
def shift(rows: Ints, source: int, target: int) -> None:
    """Move one row to another position."""
    step = 1 if target > source else -1
    for column in range(COLUMNS):
        kept = rows[source, column]
        for row in range(source, target, step):
            rows[row, column] = rows[row + step, column]
        rows[target, column] = kept


@inlined
def _neighbour(t: Tables, w: Workspace, rows: Ints, free: int, row: int, step: int) -> int:
    """Return the nearest row that this one feeds (step 1) or needs (-1); else one past the end."""
    layer, part = rows[row, LAYER], rows[row, PART]
    visit = stamp(w)
    edges = t.after if step > 0 else t.before
    inward = part != MAIN if step > 0 else part == MAIN and rows[row, DEGREE] > 1
    if inward:
        w.seen[layer] = visit
    else:
        for edge in range(edges.start[layer], edges.start[layer + 1]):
            w.seen[edges.other[edge]] = visit
    row += step
    while 0 <= row < free and not (
        w.seen[rows[row, LAYER]] == visit and (not inward or step < 0 or rows[row, PART] == MAIN)
    ):
        row += step
    return row


@inlined
def _reorder(t: Tables, w: Workspace, rows: Ints, free: int, row: int) -> None:
    low = _neighbour(t, w, rows, free, row, -1) + 1
    high = _neighbour(t, w, rows, free, row, 1) - 1
    draw = np.random.random()
    shift(rows, row, low if draw < 0.15 else high if draw < 0.3 else low + _pick(high - low + 1))


@inlined
def _move_path(
    t: Tables, w: Workspace, rows: Ints, free: int, row: int, server: int, step: int, length: int
) -> None:
    """Move a task and its next tasks along a path, for as long as they share its server."""
    home = rows[row, SERVER]
    while length and 0 <= row < free and rows[row, SERVER] == home:
        rows[row, SERVER] = server
        length -= 1
        if length:
            row = _neighbour(t, w, rows, free, row, step)


@inlined
def _resplit(t: Tables, rows: Ints, count: int, free: int, row: int) -> int:
    """Give a layer a new degree, with some shards at home and the rest away; return the count."""
    layer, servers = rows[row, LAYER], len(t.speed)
    main = row
    while rows[main, LAYER] != layer or rows[main, PART] != MAIN:
        main += 1
    if main >= free:
        return count
    for other in range(main - 1, -1, -1):
        if rows[other, LAYER] == layer:
            shift(rows, other, count - 1)
            count, main = count - 1, main - 1
    degree = rows[main, DEGREE] = 1 + _pick(t.most[layer])
    home = rows[main, SERVER]
    turn = _pick(servers - 1)
    near = 1 if np.random.random() < 0.4 else 1 + _pick(degree)
    helpers = servers - 1 if np.random.random() < 0.6 else 1
    for part in range(1, degree + 1 if degree > 1 else 0):
        for column in range(COLUMNS):
            rows[count, column] = rows[main, column]
        rows[count, PART] = part
        if part > near and servers > 1:
            rows[count, SERVER] = (home + 1 + (turn + part % helpers) % (servers - 1)) % servers
        shift(rows, count, main)
        count, main = count + 1, main + 1
    if degree > 1 and np.random.random() < 0.3:
        rows[main, SERVER] = rows[main - 1, SERVER]
    return count


@inlined
def _exchange(rows: Ints, low: int, high: int, a: int, b: int) -> None:
    for row in range(low, high):
        if rows[row, SERVER] == a or rows[row, SERVER] == b:
            rows[row, SERVER] = a + b - rows[row, SERVER]


@inlined
def _regroup(rows: Ints, free: int, row: int, server: int) -> None:
    """Change a partition: its boundary, or the mode or server of all or some of it."""
    home, mode, draw = rows[row, SERVER], rows[row, STREAM], np.random.random()
    if draw < 0.3:
        rows[row, JOIN] ^= 1
        return
    whole = np.random.random() < 0.5
    earlier = row - 1
    while whole and earlier >= 0 and rows[row, JOIN]:
        if rows[earlier, SERVER] == home:
            if rows[earlier, STREAM] != mode:
                break
            row = earlier
        earlier -= 1
    length = free if whole or np.random.random() < 0.4 else 1 + _pick(4)
    for member in range(row, free):
        if rows[member, SERVER] == home:
            if not length or (
                member > row and (not rows[member, JOIN] or rows[member, STREAM] != mode)
            ):
                rows[member, JOIN] |= draw < 0.45
                break
            length -= 1
            if draw < 0.8:
                rows[member, STREAM] ^= 1
            if draw > 0.7:
                rows[member, SERVER] = server
    rows[row, JOIN] = _pick(2)


@inlined
def mutate(t: Tables, w: Workspace, rows: Ints, count: int, fixed: int, fully: bool) -> int:
    """Make one move and return the new count. The last `fixed` rows may only be relabelled.

    The array ends in a row for each server, which records what that server has been renamed to.
    """
    free, servers = count - fixed, len(t.speed)
    row = _pick(free)
    home = rows[row, SERVER]
    server = (home + 1 + _pick(servers - 1)) % servers
    if fully and np.random.random() < 0.4:
        _regroup(rows, free, row, server)
        return count
    draw = np.random.random()
    if draw < 0.2 and t.most[rows[row, LAYER]] > 1:
        return _resplit(t, rows, count, free, row)
    step, length = 2 * _pick(2) - 1, 1 if np.random.random() < 0.5 else 2 + _pick(5)
    if draw < 0.45:
        near = _neighbour(t, w, rows, free, row, -step)
        if 0 <= near < free and rows[near, SERVER] != home and np.random.random() < 0.5:
            server = rows[near, SERVER]
            if fully:
                rows[row, STREAM], rows[max(row, near), JOIN] = rows[near, STREAM], _pick(2)
        _move_path(t, w, rows, free, row, server, step, length)
        if np.random.random() < 0.3:
            _reorder(t, w, rows, free, row)
    elif draw < 0.7:
        other = _pick(free)
        _move_path(t, w, rows, free, row, rows[other, SERVER], step, length)
        _move_path(t, w, rows, free, other, home, step, length)
    elif draw < 0.94:
        _reorder(t, w, rows, free, row)
    elif draw < 0.96:
        _exchange(rows, row, row + 1 + _pick(free - row), home, server)
    else:
        _exchange(rows, row, count, home, server)
        _exchange(rows, len(rows) - servers, len(rows), home, server)
    return count
