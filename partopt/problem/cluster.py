"""Servers and the links between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from partopt.problem.errors import (
    InputError,
    check_count,
    check_number,
    check_positive,
    unknown_name,
    use_plain_numbers,
)

MAX_SERVERS = 1024
CPU_SPEEDS = {
    "Xeon_IceLake": 1.00,
    "Celeron G4930": 0.11,
    "i5-6500": 0.93,
    "i3-10100": 1.03,
    "i5-11600": 1.97,
}


@dataclass(frozen=True)
class Server:
    """One enclave. `speed` divides a layer's work."""

    speed: float = 1.0
    epc_mb: float = 93.0  # 128 MB of EPC, less 35 MB that SGX reserves.
    name: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        check_positive("a server's speed", self.speed)
        check_positive("the EPC (MB)", self.epc_mb)


def cpu_server(cpu: str) -> Server:
    """Return a server with a named CPU; letter case, spaces, `_` and `-` do not matter."""

    def plain(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    for name, speed in CPU_SPEEDS.items():
        if plain(name) == plain(cpu):
            return Server(speed, name=name)
    raise unknown_name("CPU", cpu, CPU_SPEEDS)


@dataclass(frozen=True)
class Link:
    """The connection between two servers, the same both ways."""

    bandwidth_mbps: float = 100.0
    rtt_ms: float = 5.0

    def __post_init__(self) -> None:
        use_plain_numbers(self)
        check_positive("the bandwidth (Mbps)", self.bandwidth_mbps)
        check_number("the RTT (ms)", self.rtt_ms)

    def transfer_ms(self, size_bytes: float) -> float:
        """Return the time that the bytes of a message take, without the RTT."""
        return size_bytes * 8 / (1000 * self.bandwidth_mbps)

    def message_ms(self, size_bytes: float) -> float:
        """Return the time of one message over this link."""
        return self.rtt_ms + self.transfer_ms(size_bytes)


@dataclass(frozen=True)
class Cluster:
    """Servers, joined by `link` except for the pairs (lower, higher) listed in `links`."""

    servers: tuple[Server, ...] = (Server(),) * 4
    link: Link = field(default_factory=Link)
    links: Mapping[tuple[int, int], Link] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_count("the number of servers", len(self.servers), 1, MAX_SERVERS)
        for low, high in self.links:
            if not 0 <= low < high < len(self.servers):
                raise InputError(
                    f"a link joins servers {low} and {high}; name two different servers"
                    f" from 0 to {len(self.servers) - 1}, the lower first."
                )

    def __len__(self) -> int:
        return len(self.servers)

    def between(self, a: int, b: int) -> Link:
        """Return the link between two different servers."""
        return self.links.get((a, b) if a < b else (b, a), self.link)

    def message_ms(self, sender: int, receiver: int, size_bytes: float) -> float:
        """Return the time of one message; on one server it is free."""
        return 0.0 if sender == receiver else self.between(sender, receiver).message_ms(size_bytes)

    @cached_property
    def classes(self) -> list[list[int]]:
        """Groups of interchangeable servers: swapping two of a group changes no latency."""
        special: list[dict[int, Link]] = [{} for _ in self.servers]
        for (a, b), link in self.links.items():
            if link != self.link:
                special[a][b] = special[b][a] = link

        def twins(a: int, b: int) -> bool:
            return special[a].keys() - {b} == special[b].keys() - {a} and all(
                other == b or special[b][other] == link for other, link in special[a].items()
            )

        groups: list[list[int]] = []
        alike: dict[tuple[Server, int], list[list[int]]] = {}
        for index, server in enumerate(self.servers):
            # Twins have the same links in some order, which spares most of the comparisons.
            peers = alike.setdefault((server, sum(map(hash, special[index].values()))), [])
            group = next((group for group in peers if twins(group[0], index)), None)
            if group is None:
                peers.append(group := [])
                groups.append(group)
            group.append(index)
        return groups
