"""The one server and one link that stand for an unequal cluster in a heuristic's estimates."""

from collections import Counter
from statistics import fmean

from partopt.problem.cluster import Cluster, Link, Server


def typical_server(cluster: Cluster) -> Server:
    """Return a server of the mean speed, with the smallest EPC."""
    return Server(
        _mean(Counter(server.speed for server in cluster.servers)),
        min(server.epc_mb for server in cluster.servers),
    )


def typical_link(cluster: Cluster) -> Link:
    """Return a link with the mean bandwidth and RTT over all pairs of servers."""
    pairs = len(cluster) * (len(cluster) - 1) // 2
    bandwidths = Counter(link.bandwidth_mbps for link in cluster.links.values())
    rtts = Counter(link.rtt_ms for link in cluster.links.values())
    bandwidths[cluster.link.bandwidth_mbps] += pairs - len(cluster.links)
    rtts[cluster.link.rtt_ms] += pairs - len(cluster.links)
    return Link(_mean(bandwidths), _mean(rtts))


def _mean(counts: Counter[float]) -> float:
    """Return the mean of counted values; rounding never takes it outside their range."""
    if len(counts) == 1:
        return next(iter(counts))
    return min(max(fmean(counts, list(counts.values())), min(counts)), max(counts))
