"""Where a plan's time goes: its critical path, divided by cause."""

from dataclasses import dataclass

from partopt.problem.evaluator import Schedule


@dataclass(frozen=True)
class Breakdown:
    """The critical path's time by cause. The six parts sum to the latency."""

    critical_path: tuple[int, ...]
    """Partitions, first to last."""
    compute_ms: float
    paging_ms: float
    streaming_ms: float
    switch_ms: float
    """Context switches and enclave entries."""
    network_ms: float
    startup_ms: float

    @property
    def parts(self) -> dict[str, float]:
        """The six parts in milliseconds, by the names that reports use."""
        return {
            "compute": self.compute_ms,
            "paging": self.paging_ms,
            "streaming": self.streaming_ms,
            "switches": self.switch_ms,
            "network": self.network_ms,
            "start-up": self.startup_ms,
        }


def explain(schedule: Schedule) -> Breakdown:
    """Walk back from the last partition to end, through whatever held each one up."""
    problem, runs = schedule.problem, schedule.runs
    costs = problem.costs
    compute_ms = paging_ms = streaming_ms = switch_ms = network_ms = 0.0
    startup_ms = schedule.setup_ms
    path = []
    index: int | None = max(range(len(runs)), key=lambda index: (runs[index].end_ms, index))
    while index is not None:
        path.append(index)
        run = runs[index]
        speed = problem.cluster.servers[run.server].speed
        for layer in (schedule.graph.layers[member] for member in run.members):
            plain_ms = costs.layer_ms(layer, speed, 1.0, False)
            paged_ms = costs.layer_ms(layer, speed, run.price.penalty, False)
            compute_ms += plain_ms
            paging_ms += paged_ms - plain_ms
            streaming_ms += (
                costs.layer_ms(layer, speed, run.price.penalty, run.price.streamed) - paged_ms
            )
        switch_ms += costs.entry_ms
        late = max(run.messages, key=lambda message: message.arrival_ms, default=None)
        if late is not None and late.arrival_ms == run.start_ms:
            index = late.sender
            network_ms += late.arrival_ms - runs[index].end_ms
        elif (index := run.previous) is None:
            startup_ms += run.switch_ms
        else:
            switch_ms += run.switch_ms
    return Breakdown(
        tuple(reversed(path)),
        compute_ms,
        paging_ms,
        streaming_ms,
        switch_ms,
        network_ms,
        startup_ms,
    )
