"""Clusters and costs as plain data: the schema of the TOML files and of a result's settings."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from partopt.datasets.files import blaming
from partopt.problem.cluster import MAX_SERVERS, Cluster, Link, Server, cpu_server
from partopt.problem.costs import PRESETS, Costs
from partopt.problem.errors import InputError, check_count, unknown_name

_LINK_KEYS = ("bandwidth_mbps", "rtt_ms")


def known_keys(data: object, allowed: Iterable[str]) -> dict[str, Any]:
    """Return a table with its keys in lower case, refusing any key that is not allowed."""
    if not isinstance(data, Mapping):
        raise InputError(f"expected a table of keys and values, not {str(data)[:40]!r}.")
    allowed = list(allowed)
    table: dict[str, Any] = {}
    for written, value in data.items():
        key = str(written).strip().lower().replace("-", "_").replace(" ", "_")
        if key not in allowed:
            raise unknown_name("key", written, allowed)
        if key in table:
            raise InputError(f"key {key!r} is given twice; remove one.")
        table[key] = value
    return table


def preset(name: object) -> Costs:
    """Return the costs with this name."""
    key = str(name).strip().lower().replace("_", "-")
    if key not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return PRESETS[key]


def parse_costs(data: object) -> Costs:
    """Return a `preset` (by default `sgx1`) with any of its constants replaced."""
    table = known_keys(data, ["preset", *(field.name for field in dataclasses.fields(Costs))])
    if isinstance(table.get("switch"), str):
        table["switch"] = table["switch"].strip().lower()
    return dataclasses.replace(preset(table.pop("preset", "sgx1")), **table)


def costs_name(costs: Costs) -> str:
    """Return the name of the preset that these costs are, or `custom`."""
    return next((name for name, known in PRESETS.items() if known == costs), "custom")


def parse_cluster(data: object) -> Cluster:
    """Return the cluster that docs/formats.md describes."""
    table = known_keys(data, ["servers", "links", "epc_mb", *_LINK_KEYS])
    default = Link(**{key: table[key] for key in _LINK_KEYS if key in table})
    epc_mb = Server(epc_mb=table.get("epc_mb", Server.epc_mb)).epc_mb
    servers: list[Server] = []
    for number, entry in enumerate(_entries(table, "servers")):
        with blaming(f"servers[{number}]"):
            servers += _servers(entry, epc_mb)
        check_count("the number of servers", len(servers), 1, MAX_SERVERS)
    if not servers:
        raise InputError("no servers; add a [[servers]] table with a cpu or a speed.")
    named: dict[str, list[int]] = {}
    for number, server in enumerate(servers):
        named.setdefault(server.name, []).append(number)
    named.pop("", None)
    links: dict[tuple[int, int], Link] = {}
    for number, entry in enumerate(_entries(table, "links")):
        with blaming(f"links[{number}]"):
            values = known_keys(entry, ["between", *_LINK_KEYS])
            pair = _pair(values.pop("between", None), len(servers), named)
            if pair in links:
                raise InputError(
                    f"servers {pair[0]} and {pair[1]} already have a link; remove one."
                )
            links[pair] = dataclasses.replace(default, **values)
    return Cluster(tuple(servers), default, links)


def cluster_data(cluster: Cluster) -> dict[str, Any]:
    """Return what `parse_cluster` reads as this cluster."""
    return {
        "servers": [dataclasses.asdict(server) for server in cluster.servers],
        **dataclasses.asdict(cluster.link),
        "links": [
            {"between": list(pair), **dataclasses.asdict(link)}
            for pair, link in sorted(cluster.links.items())
        ],
    }


def _entries(table: Mapping[str, Any], key: str) -> list[Any]:
    entries = table.get(key, [])
    if not isinstance(entries, list):
        raise InputError(f"{key} must be a list; start each entry with [[{key}]].")
    return entries


def _servers(entry: object, epc_mb: float) -> list[Server]:
    if isinstance(entry, str):
        entry = {"cpu": entry}
    values = known_keys(entry, ["name", "cpu", "speed", "epc_mb", "count"])
    if ("cpu" in values) == ("speed" in values):
        raise InputError("give either a cpu or a speed.")
    server = cpu_server(str(values["cpu"])) if "cpu" in values else Server(values["speed"])
    count = values.get("count", 1)
    check_count("count", count, 1, MAX_SERVERS)
    name = str(values.get("name", server.name))
    return [Server(server.speed, values.get("epc_mb", epc_mb), name)] * int(count)


def _pair(ends: object, count: int, named: Mapping[str, list[int]]) -> tuple[int, int]:
    if not isinstance(ends, list) or len(ends) != 2:
        raise InputError("give between = [A, B], two servers by name or by number from 0.")
    low, high = sorted(_server_number(end, count, named) for end in ends)
    if low == high:
        raise InputError(f"both ends are server {low}; name two different servers.")
    return low, high


def _server_number(end: Any, count: int, named: Mapping[str, list[int]]) -> int:
    if not isinstance(end, str):
        check_count("a server's number", end, 0, count - 1)
        return int(end)
    if end not in named:
        raise unknown_name("server", end, named)
    if len(named[end]) > 1:
        raise InputError(f"{len(named[end])} servers are named {end!r}; use a number from 0.")
    return named[end][0]
