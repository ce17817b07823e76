"""Building and running the CP-SAT models of one scope."""

import time
from collections.abc import Callable, Collection, Mapping

import numpy as np
from ortools.sat.python import cp_model

from partopt.formulations.cpsat.crowds import Crowds
from partopt.formulations.cpsat.dominance import keep_shards_together
from partopt.formulations.cpsat.energy import bound_loads
from partopt.formulations.cpsat.memory import charge_memory
from partopt.formulations.cpsat.partitions import Partitions
from partopt.formulations.cpsat.placement import Placement, count_tasks
from partopt.formulations.cpsat.spreading import Debts, spread
from partopt.formulations.cpsat_run import Values, run_cpsat
from partopt.formulations.incumbent import Incumbent
from partopt.formulations.scope import Effort, Found, Scope
from partopt.heuristics.search.rows import as_rows
from partopt.relaxation.compiled import Ints
from partopt.relaxation.families import Family, envelope, least_crowds
from partopt.relaxation.load import narrow

MAX_RELAXED_TASKS = 260
MAX_FULL_TASKS = 100
_WORTH_PRESOLVING = 32
_MOST_TICKS = 2**27
_COARSE_TICKS = 16
_STEP = 0.15

# The linear relaxation of these models is too weak to pay for itself. Every model looks only below
# a plan in hand, which local search has had its turn at, so each core runs a complete search.
_PARAMETERS = {
    "linearization_level": 0,
    "use_lns": False,
    "use_feasibility_jump": False,
    "use_sat_inprocessing": False,
    "auto_detect_greater_than_at_least_one_of": False,
    "search_branching": cp_model.PARTIAL_FIXED_SEARCH,
}
_SEARCHES = ["no_lp", "quick_restart_no_lp", "max_lp", "objective_lb_search_no_lp", "probing_no_lp"]
_BRIEF = {
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "max_presolve_iterations": 1,
    "new_linear_propagation": False,
}
_NO_PRESOLVE = {**_BRIEF, "cp_model_presolve": False}
_ENUMERATE = {
    "search_branching": cp_model.FIXED_SEARCH,
    "use_precedences_in_disjunctive_constraint": False,
    "max_size_to_create_precedence_literals_in_disjunctive": 0,
}
_ENUMERATION_S = 3.0


def solve_relaxed(incumbent: Incumbent, scope: Scope, effort: Effort) -> Found:
    """Bound a segment of the relaxation, and look for a schedule that beats the cutoff."""
    placement = _placement(scope, effort, MAX_RELAXED_TASKS, may_be_whole=True)
    if isinstance(placement, Found):
        return placement

    def rows(values: Values) -> Ints:
        return as_rows([(t.layer, t.part, t.degree, s, 0, 0) for t, s in placement.placed(values)])

    keep_shards_together(placement)
    placement.branch_on(sorted(placement.tasks, key=lambda k: -scope.tables.work[k.layer, 1]))
    if len(placement.tasks) <= _WORTH_PRESOLVING:
        return _run(incumbent, placement, effort, rows, tuning=_NO_PRESOLVE)
    # With few servers left to choose, plain enumeration is usually quickest. It gets short slices.
    few = 3 * sum(len(task.on) > 1 for task in placement.tasks) <= len(placement.tasks)
    if few and effort.seconds <= _ENUMERATION_S:
        return _run(incumbent, placement, effort, rows, tuning=_ENUMERATE)
    return _run(incumbent, placement, effort, rows)


def bound_coarsely(
    incumbent: Incumbent,
    scope: Scope,
    family: Family,
    effort: Effort,
    known_ms: float,
    debts: Debts | None = None,
) -> Found:
    """Raise a bound that holds for a family of segments, with their crowds only counted.

    The scope names the family's first segment. With debts, the bound is on the schedules that use
    a server besides the entry's. Low cutoffs are refuted much sooner than high ones, so go first.
    """
    deadline = time.monotonic() + effort.seconds
    t = scope.tables
    crowds = least_crowds(t, family)
    omitted = {layer for crowd in crowds for layer in crowd.layers}
    t = t._replace(task_ms=envelope(t.task_ms, family))
    slack_ms = effort.slack_ms
    while known_ms < scope.cutoff_ms - slack_ms:
        step_ms = max((scope.cutoff_ms - known_ms) / 3, _STEP * scope.cutoff_ms)
        cutoff_ms = min(known_ms + step_ms + slack_ms, scope.cutoff_ms)
        trial = scope._replace(tables=t, cutoff_ms=cutoff_ms)
        effort = effort._replace(seconds=max(deadline - time.monotonic(), 0.0))
        found = placement = _placement(trial, effort, MAX_RELAXED_TASKS, omitted=omitted)
        if isinstance(placement, Placement):
            if debts is None:
                Crowds(placement, crowds)
                keep_shards_together(placement)
            else:
                spread(placement, crowds, debts)
            placement.branch_on(placement.tasks)
            found = _run(incumbent, placement, effort, lambda _: as_rows([]), tuning=_BRIEF)
        assert isinstance(found, Found)
        known_ms = max(known_ms, found.bound_ms)
        if found.bound_ms < cutoff_ms - slack_ms:
            return Found(known_ms, finished=found.finished)
    return Found(known_ms)


def solve_fully(
    incumbent: Incumbent,
    scope: Scope,
    effort: Effort,
    cold_start: bool,
    on_rows: Callable[[Ints], object] | None = None,
    on_bound: Callable[[float], object] | None = None,
) -> Found:
    """Bound a segment under every rule, less one entry and, if cold, one enclave's creation."""
    placement = _placement(scope, effort, MAX_FULL_TASKS, elastic=True)
    if isinstance(placement, Found):
        return placement
    partitions = Partitions(placement)
    if incumbent.done:
        return Found(placement.narrowed.bound_ms, finished=False)
    placement.objective += charge_memory(partitions, cold_start)
    split_ms = scope.tables.work[:, 1] * (scope.tables.most > 1)
    placement.branch_on(sorted(placement.tasks, key=lambda task: -split_ms[task.layer]))

    def rows(values: Values) -> Ints:
        placed = dict(placement.placed(values))
        units = {task: partitions.units[task] for task in placement.tasks if task in placed}
        leaders = [task for task, unit in units.items() if values(unit.leads)]
        leaders.sort(
            key=lambda k: [values(x) for x in (units[k].start, units[k].end, units[k].rank)]
        )
        return as_rows(
            [
                (k.layer, k.part, k.degree, placed[k], k is not leader, values(units[k].streamed))
                for leader in leaders
                for k in units
                if (same := partitions.together(leader, k)) is not None and values(same)
            ]
        )

    return _run(incumbent, placement, effort, rows, on_rows, on_bound, _NO_PRESOLVE)


def _placement(
    scope: Scope,
    effort: Effort,
    most_tasks: int,
    elastic: bool = False,
    may_be_whole: bool = False,
    omitted: Collection[int] = (),
) -> Placement | Found:
    """Return the model, or the answer if that needs none or the model would be too large."""
    whole = (
        may_be_whole
        and scope.cutoff_ms < _MOST_TICKS
        and effort.slack_ms < 1
        and _in_whole_ms(scope)
    )
    # With whole numbers, a better schedule is better by 1.
    cutoff_ms = scope.cutoff_ms - (0.5 if whole else effort.slack_ms / 2)
    narrowed = narrow(scope.tables, scope.segment, scope.entry_ms, scope.exit_ms, cutoff_ms)
    if narrowed.bound_ms >= cutoff_ms or (whole and narrowed.bound_ms > scope.cutoff_ms - 0.999):
        return Found(scope.cutoff_ms if whole else max(cutoff_ms, 0.0))
    tasks = max(1, count_tasks(narrowed) - len(omitted))
    if tasks > most_tasks or not effort.seconds:
        return Found(narrowed.bound_ms, finished=tasks > most_tasks)
    # Rounding loses under a tick for each task and message on a path.
    per_slack = _COARSE_TICKS if omitted else 8 * tasks
    tick_ms = 1.0 if whole else max(effort.slack_ms / per_slack, cutoff_ms / _MOST_TICKS)
    placement = Placement(scope._replace(cutoff_ms=cutoff_ms), narrowed, tick_ms, elastic, omitted)
    bound_loads(placement)
    return placement


def _in_whole_ms(scope: Scope) -> bool:
    t, segment = scope.tables, scope.segment
    layers = slice(segment.first, segment.last + 1)
    sizes = t.before.size[t.before.start[segment.first] : t.before.start[segment.last + 1]]
    delays = np.outer(np.unique(t.byte_ms), np.r_[sizes, t.gather[layers].ravel()])
    times = t.task_ms[layers], t.hop_ms, delays, scope.entry_ms, scope.exit_ms
    values = np.concatenate([[scope.cutoff_ms], *(some.ravel() for some in times)])
    values = values[np.isfinite(values)]
    return bool(np.all(np.abs(values - values.round()) <= 1e-12 * values))


def _run(
    incumbent: Incumbent,
    placement: Placement,
    effort: Effort,
    rows: Callable[[Values], Ints],
    on_rows: Callable[[Ints], object] | None = None,
    on_bound: Callable[[float], object] | None = None,
    tuning: Mapping[str, object] | None = None,
) -> Found:
    def in_ms(ticks: float) -> float:
        """The model holds only the plans below the cutoff, so it says nothing above that."""
        return max(
            placement.narrowed.bound_ms, min(ticks, placement.horizon + 1) * placement.tick_ms
        )

    if incumbent.done:
        return Found(in_ms(0), finished=False)
    placement.model.add(placement.objective <= placement.horizon)
    placement.model.minimize(placement.objective)
    outcome = run_cpsat(
        placement.model,
        min(effort.seconds, incumbent.remaining_s),
        threads=effort.threads,
        seed=incumbent.seed,
        parameters={
            "absolute_gap_limit": effort.slack_ms / 4 / placement.tick_ms,
            "subsolvers": _SEARCHES,
            "num_full_subsolvers": effort.threads,
            **_PARAMETERS,
            **(tuning or {}),
        },
        on_solution=on_rows and (lambda values: on_rows(rows(values))),
        on_bound=on_bound and (lambda ticks: on_bound(in_ms(ticks))),
        braking=incumbent.braking,
    )
    if outcome.verdict == "infeasible":
        return Found(in_ms(placement.horizon + 1), argument="cpsat")
    found = None if outcome.values is None else rows(outcome.values)
    return Found(in_ms(outcome.bound or 0.0), found, outcome.verdict == "solved", "cpsat")
