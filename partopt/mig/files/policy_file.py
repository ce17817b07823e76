"""Learnt policies, stored as plain JSON."""

from __future__ import annotations

import numpy as np

from partopt.datasets.files import PathLike, write_atomic
from partopt.mig.files.stored import FORMAT, reading, to_json
from partopt.mig.learning.policy import FEATURES, Policy
from partopt.problem.errors import check_number


def write_policy(path: PathLike, policy: Policy) -> None:
    rows = [dict(zip(FEATURES, row, strict=True)) for row in policy.weights.tolist()]
    log_odds = dict(zip(policy.models, rows, strict=True))
    write_atomic(path, to_json({"format": FORMAT, "log_odds": log_odds}))


def read_policy(path: PathLike) -> Policy:
    with reading(path, "policy from 'partopt mig train'") as data:
        rows = [[row[name] for name in FEATURES] for row in data["log_odds"].values()]
        for weight in (weight for row in rows for weight in row):
            check_number("a weight", weight, least=-1e6, most=1e6)
        return Policy(tuple(data["log_odds"]), np.array(rows, np.float64))
