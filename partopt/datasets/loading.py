"""From a model's name or file, and options, to a problem."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from partopt.datasets.bundled import bundled_models
from partopt.datasets.dot import read_dot
from partopt.datasets.files import PathLike, blaming, read_toml
from partopt.datasets.profile import read_profile
from partopt.datasets.settings import parse_cluster, parse_costs, preset
from partopt.problem.cluster import MAX_SERVERS, Cluster, Server, cpu_server
from partopt.problem.costs import Costs
from partopt.problem.errors import InputError, check_count, unknown_name
from partopt.problem.graph import Graph
from partopt.problem.problem import Problem

if TYPE_CHECKING:
    from partopt.datasets.networks.inputs import Shapes


def is_onnx(model: PathLike) -> bool:
    """Return whether a model is a network that has to be measured."""
    return Path(model).suffix.lower() == ".onnx"


def model_files(model: PathLike) -> list[Path]:
    """Return the files that a model is read from: a network may keep its weights in others."""
    if not is_onnx(model):
        return [Path(model)]
    from partopt.datasets.networks.reading import read_model

    with blaming(model):
        return read_model(Path(model)).files


def load_graph(
    model: PathLike, *, shape: "Shapes | None" = None, slowdown: float | None = None
) -> Graph:
    """Read a bundled model by name, a DOT task graph or a CSV profile, or measure an ONNX file."""
    path = Path(model)
    if is_onnx(path):
        from partopt.datasets.networks.profiler import profile_onnx

        return profile_onnx(model, shape=shape, slowdown=1.0 if slowdown is None else slowdown)
    if shape or slowdown is not None:
        raise InputError(
            f"{'--shape' if shape else '--slowdown'} applies to measuring an .onnx file, and"
            f" {model} is already measured; leave it out."
        )
    if not path.is_file() and not path.suffix and path.name == str(model):
        bundled = bundled_models()
        if path.name.lower() not in bundled:
            raise InputError(f"no such file, and {unknown_name('bundled model', model, bundled)}")
        path = bundled[path.name.lower()]
    if path.suffix.lower() in (".dot", ".gv"):
        return read_dot(path)
    return read_profile(path)


def load(
    model: PathLike | Graph,
    *,
    servers: int | Sequence[str] | None = None,
    speeds: Sequence[float] | None = None,
    bandwidth_mbps: float | None = None,
    rtt_ms: float | None = None,
    epc_mb: float | None = None,
    cluster: PathLike | Cluster | None = None,
    costs: PathLike | Costs = "sgx1",
    cold_start: bool = False,
    max_split: int | None = None,
    layers: str | None = None,
    shape: "Shapes | None" = None,
    slowdown: float | None = None,
) -> Problem:
    """Return the problem that the command line's options of the same names describe.

    `servers` is a count or CPU names. `servers` or `speeds` replace the servers of `cluster`;
    `bandwidth_mbps`, `rtt_ms` and `epc_mb` apply to every link or server of it. `shape` and
    `slowdown` apply to an ONNX file, which is measured on this machine.
    """
    if cluster is not None and not isinstance(cluster, Cluster):
        data = read_toml(cluster)
        with blaming(cluster):
            cluster = parse_cluster(data)
    machines = _with_servers(Cluster() if cluster is None else cluster, servers, speeds)
    machines = _with_uniform(machines, bandwidth_mbps, rtt_ms, epc_mb)
    constants = _load_costs(costs)
    graph = model if isinstance(model, Graph) else load_graph(model, shape=shape, slowdown=slowdown)
    if layers is not None:
        graph = graph.named_run(layers)
    return Problem(graph, machines, constants, max_split, cold_start)


def _load_costs(costs: PathLike | Costs) -> Costs:
    if isinstance(costs, Costs):
        return costs
    if not Path(costs).suffix and not Path(costs).is_file():
        with blaming("--costs"):
            return preset(costs)
    data = read_toml(costs)
    with blaming(costs):
        return parse_costs(data)


def _with_servers(
    cluster: Cluster, servers: int | Sequence[str] | None, speeds: Sequence[float] | None
) -> Cluster:
    if speeds is not None:
        if servers not in (None, len(speeds)):
            raise InputError("--servers and --speeds disagree; give one of them.")
        with blaming("--speeds"):
            chosen = [Server(speed) for speed in speeds]
    elif isinstance(servers, int):
        check_count("--servers", servers, 1, MAX_SERVERS)
        chosen = [Server()] * servers
    elif servers is not None:
        with blaming("--servers"):
            chosen = [cpu_server(cpu) for cpu in servers]
    else:
        return cluster
    epcs = [server.epc_mb for server in cluster.servers]
    if len(chosen) != len(epcs):
        if cluster.links or len(set(epcs)) > 1:
            raise InputError(
                f"the cluster has its own links or EPCs for {len(epcs)} servers;"
                f" give {len(epcs)} servers, or another --cluster."
            )
        epcs = epcs[:1] * len(chosen)
    sized = (replace(server, epc_mb=epc) for server, epc in zip(chosen, epcs, strict=True))
    return replace(cluster, servers=tuple(sized))


def _with_uniform(
    cluster: Cluster, bandwidth_mbps: float | None, rtt_ms: float | None, epc_mb: float | None
) -> Cluster:
    for option, key, value in (
        ("--bandwidth", "bandwidth_mbps", bandwidth_mbps),
        ("--rtt", "rtt_ms", rtt_ms),
    ):
        if value is not None:
            with blaming(option):
                links = {
                    pair: replace(link, **{key: value}) for pair, link in cluster.links.items()
                }
                cluster = Cluster(cluster.servers, replace(cluster.link, **{key: value}), links)
    if epc_mb is None:
        return cluster
    with blaming("--epc"):
        return replace(cluster, servers=tuple(replace(s, epc_mb=epc_mb) for s in cluster.servers))
