"""HEFT (Topcuoglu, Hariri and Wu, IEEE TPDS 2002): the classical list scheduler."""

from partopt.heuristics.scheduling import list_schedule
from partopt.problem.plan import Plan
from partopt.problem.problem import Problem


def heft(problem: Problem, *, insertion: bool = True, streamed: bool = False) -> Plan:
    """Give each layer, by falling upward rank, to the server where it would finish first.

    Unlike the paper's tasks, a layer also pays for paging and for its context switches.
    """
    alone = [[layer] for layer in range(len(problem.graph))]
    return Plan(list_schedule(problem, problem.graph, alone, insertion, streamed))
