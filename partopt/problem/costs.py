"""The constants of the cost model, and each rule that uses them."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from partopt.problem.errors import check_number, check_positive, unknown_name, use_plain_numbers
from partopt.problem.graph import MB, Layer

Switch = Literal["never", "always", "overflow"]
PAGES_PER_MB = 256
_RATES = ("paging_mb_per_ms", "copy_mb_per_ms", "hmac_mb_per_ms")


@dataclass(frozen=True)
class Costs:
    """Every constant of docs/cost-model.md. The defaults are the `sgx1` preset."""

    jump: float = 1.5
    slope: float = 3.0
    knee: float = 1.0
    switch: Switch = "overflow"
    fault_ms: float = 0.0
    entry_ms: float = 0.005
    paging_mb_per_ms: float = 1.0
    fragmentation: float = 1.15
    runtime_mb: float = 10.0
    ring_mb: float = 20.0
    copy_mb_per_ms: float = 10.0
    hmac_mb_per_ms: float = 0.5
    gamma: float = 0.9
    alpha: float = 1.0
    sync_probability: float = 0.5
    create_ms: float = 30.0
    page_add_ms: float = 0.0001
    attestation_ms: float = 50.0  # DCAP; EPID takes 150 to 600.
    sigma_ms: float = 20.0
    tls_ms: float = 10.0

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        if self.switch not in get_args(Switch):
            raise unknown_name("switch rule", self.switch, get_args(Switch))
        for name in (field.name for field in fields(self) if field.name != "switch"):
            (check_positive if name in _RATES else check_number)(name, getattr(self, name))
        check_number("jump", self.jump, least=1)
        check_number("gamma", self.gamma, most=10)
        check_number("alpha", self.alpha, most=1)
        check_number("sync_probability", self.sync_probability, most=1)

    @property
    def rate_ms_per_mb(self) -> float:
        """The time to move 1 MB into or out of the EPC."""
        return 1 / self.paging_mb_per_ms + PAGES_PER_MB * self.fault_ms

    @property
    def enclave_start_ms(self) -> float:
        """What a cold start adds for each server used."""
        return self.create_ms + self.page_add_ms * PAGES_PER_MB * self.runtime_mb

    @property
    def handshake_ms(self) -> float:
        """What a cold start adds for each pair of servers that exchange a message."""
        return self.attestation_ms + self.sigma_ms + self.tls_ms

    def memory_mb(self, peak_bytes: float, resident_bytes: float, streams: bool) -> float:
        """Return the memory of a partition, or of a server's whole share."""
        ring_mb = self.ring_mb if streams else 0.0
        return (
            self.runtime_mb + self.fragmentation * peak_bytes / MB + resident_bytes / MB + ring_mb
        )

    def partition_mb(self, peak_bytes: float, weight_bytes: float, streamed: bool) -> float:
        """Return the memory of a partition in one weight mode."""
        return self.memory_mb(peak_bytes, 0.0 if streamed else weight_bytes, streamed)

    def penalty(self, memory_mb: float, epc_mb: float) -> float:
        """Return the factor by which paging slows a partition's work."""
        if memory_mb <= epc_mb:
            return 1.0
        return self.jump + self.slope * max(0.0, memory_mb / epc_mb - self.knee)

    def stream_ms(self, weight_bytes: float) -> float:
        """Return the least time of a layer whose weights are copied in and checked."""
        return weight_bytes / MB / min(self.copy_mb_per_ms, self.hmac_mb_per_ms)

    def layer_ms(self, layer: Layer, speed: float, penalty: float, streamed: bool) -> float:
        """Return the time of one layer in a partition with this penalty."""
        compute_ms = layer.work_ms * penalty / speed
        return max(compute_ms, self.stream_ms(layer.weight_bytes)) if streamed else compute_ms

    def swap_ms(self, memory_mb: float, resident_bytes: float, overflows: bool) -> float:
        """Return a partition's half of a context switch: loading it, or evicting it."""
        if self.switch == "always":
            return self.rate_ms_per_mb * memory_mb
        return self.load_ms(resident_bytes) if self.switch == "overflow" and overflows else 0.0

    def load_ms(self, weight_bytes: float) -> float:
        """Return the time to bring weights into the EPC."""
        return self.rate_ms_per_mb * weight_bytes / MB


PRESETS = {
    "sgx1": Costs(),
    "sgx1-step": Costs(jump=4.5, slope=0.25, knee=2.0, switch="always", fault_ms=0.03),
    "no-swap": Costs(jump=1.0, slope=2.0, switch="never", entry_ms=0.0),
}
