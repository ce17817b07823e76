"""A plan as a configuration for NVIDIA's `nvidia-mig-parted`."""

from __future__ import annotations

import json
from collections import Counter

from partopt.mig.problem.plan import Plan
from partopt.problem.errors import check_count


def mig_parted_yaml(plan: Plan, gpus_per_node: int = 8) -> str:
    """Return a configuration ``partopt-node-K`` for each node, whose devices count from 0.

    The tool takes counts and chooses the starts itself; the models stand in comments.
    """
    check_count("--gpus-per-node", gpus_per_node, 1, 1024)
    lines = ["version: v1", "mig-configs:"]
    for number, instances in enumerate(plan.gpus):
        node, device = divmod(number, gpus_per_node)
        if device == 0:
            lines.append(f"  partopt-node-{node}:")
        counts = Counter(instance.profile.name for instance in instances)
        lines += [f"    - devices: [{device}]", "      mig-enabled: true"]
        lines.append("      mig-devices:" + ("" if counts else " {}"))
        for name, count in sorted(counts.items()):
            models = json.dumps([i.model for i in instances if i.profile.name == name])
            lines.append(f'        "{name}": {count}  # {models}')
    return "\n".join(lines) + "\n"
