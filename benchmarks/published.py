"""Our heuristics and the certified optimum on measured SGX profiles, beside the published table.

DATA is a folder with `sgx-profiles/*.csv` and `published/fixed_comparison.csv`, both from
0xkayne/Safe-Parallel_DNN_Inference at commit 6f7f261. Neither is part of partopt.
"""

import argparse
import csv
import shlex
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from partopt.datasets.files import read_text, write_atomic
from partopt.problem.gap import TOLERANCE
from partopt.reporting import markdown, report
from partopt.reporting.findings import findings
from partopt.reporting.scores import Scoreboard
from partopt.reporting.sweep.run import sweep
from partopt.reporting.sweep.study import Study
from partopt.reporting.wording import gap_text, gaps_table, ms, optimum_text

PROFILES = {
    "InceptionV3": "InceptionV3",
    "VGG-16": "vgg16",
    "YOLOv5": "yolov5",
    "BERT-large": "bert_large",
    "ALBERT-large": "albert_large",
    "ViT-large": "vit_large",
    "ResNet-50": "resnet50",
}
# The published simulator's "100 Mbps" counts 2^20 bits to the megabit.
SETTINGS = {"costs": "no-swap", "bandwidth_mbps": 100 * 2**20 / 10**6}
STREAMED_DINA = "dina:streamed=true"
COLUMNS = {"OCC": "occ", "MEDIA": "media", "DINA": STREAMED_DINA, "Ours": "hpa"}
COMPARABLE = """\
The profiles and the published latencies are from `0xkayne/Safe-Parallel_DNN_Inference`, commit
6f7f261: four Xeons under the `no-swap` costs, at a "100 Mbps" that is 104.8576 Mbps here.

- **OCC and MEDIA** are the same algorithms under the same costs, so they should agree.
- **DINA** there streams its weights, as `dina:streamed=true` does. It also walks the graph breadth
  first, never tries an idle server, and counts a tensor once for each consumer, so only VGG-16,
  a chain, is comparable.
- **HPA** ("Ours" there) is not comparable. That simulator merges partitions into cycles and starts
  them before their inputs exist, and gives a shard only its part of the input. Its figures can
  therefore lie below what any plan that can run achieves.
- Only VGG-16 is a whole network. The ResNet-50 profile has 8 of the 53 convolutions, and the
  transformers and YOLOv5 lack their residual additions."""

Published = Mapping[str, Mapping[str, float]]


def main() -> None:
    """Run the two studies, write the comparison, and print its findings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("reports/published"))
    parser.add_argument("--time-limit", type=float, default=20, help="of each exact solve")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    lines = read_text(args.data / "published" / "fixed_comparison.csv").splitlines()
    published = {
        row["Model"]: {column: float(row[column]) for column in COLUMNS}
        for row in csv.DictReader(lines)
    }
    models = [args.data / "sgx-profiles" / f"{PROFILES[name]}.csv" for name in published]
    methods = ("all", STREAMED_DINA, "exact")
    split = Study("splits", models, methods, SETTINGS, time_limit_s=args.time_limit)
    split = replace(split, title="Measured SGX profiles, with splits")
    whole = replace(split, name="no-splits", title="Measured SGX profiles, without splits")
    command = shlex.join(["python", "-m", "benchmarks.published", *sys.argv[1:]])
    studies = [split, whole.with_settings({"max_split": 1})]
    grids = sweep(studies, args.output, workers=args.workers, command=command)
    for point, cell in (failure for grid in grids for failure in grid.failures):
        sys.exit(f"{cell.method.name} failed on {point.label}: {cell.error}")
    with_splits, without = (
        [replace(board, label=name) for name, (_, board) in zip(published, g.boards, strict=True)]
        for g in grids
    )
    found = [*_agreement(published, with_splits), *_impossible(published, with_splits, without)]
    chart = report.problem_charts(args.output / "figures" / "splits", with_splits)[0]
    blocks = [
        "# Measured SGX profiles, beside the published table",
        report.bullets([*found, *findings(with_splits)]),
        "## Published and reproduced latencies (ms)",
        markdown.table(*_side_by_side(published, with_splits)),
        COMPARABLE,
        "## Against the optimum",
        markdown.table(*_optima(published, with_splits, without)),
        markdown.table(*gaps_table(with_splits)),
        chart.embedded(args.output),
        report.GAP_DEFINITION,
        "The full reports are [with splits](splits.md) and [without](no-splits.md). To remake all:",
        markdown.code_block(command),
    ]
    write_atomic(args.output / "README.md", report.document(blocks))
    print(report.document(blocks[1:4]))


def _latency_ms(board: Scoreboard, column: str) -> float:
    return next(score.latency_ms for score in board.scores if score.method == COLUMNS[column])


def _agreement(published: Published, boards: list[Scoreboard]) -> list[str]:
    def error(board: Scoreboard, column: str) -> float:
        return abs(_latency_ms(board, column) / published[board.label][column] - 1)

    occ, media = (max(error(board, column) for board in boards) for column in ("OCC", "MEDIA"))
    sentence = (
        f"On all {len(boards)} models, our OCC is within {occ:.2%} of the published latency and"
        f" our MEDIA within {media:.2%}."
    )
    chains = [board for board in boards if board.label == "VGG-16"]
    return [
        sentence + "".join(f" On VGG-16, DINA is within {error(b, 'DINA'):.2%}." for b in chains)
    ]


def _impossible(
    published: Published, with_splits: list[Scoreboard], without: list[Scoreboard]
) -> list[str]:
    def below(boards: list[Scoreboard]) -> dict[str, str]:
        return {
            board.label: f"{board.label} ({ms(claimed)} against {ms(board.lower_bound_ms)} ms)"
            for board in boards
            if board.lower_bound_ms
            and (claimed := published[board.label]["Ours"]) < board.lower_bound_ms * (1 - TOLERANCE)
        }

    always = below(with_splits)
    where = ", ".join(always.values()) or "no model"
    sentences = [f"The published HPA latency is below our lower bound for any plan on {where}."]
    if others := [text for model, text in below(without).items() if model not in always]:
        sentences.append(f"It is below the bound for plans without splits on {', '.join(others)}.")
    return sentences


def _side_by_side(
    published: Published, boards: list[Scoreboard]
) -> tuple[list[str], list[list[str]]]:
    names = ["HPA" if column == "Ours" else column for column in COLUMNS]
    header = ["model", *(f"{name}, {whose}" for name in names for whose in ("published", "here"))]
    rows = [
        [board.label]
        + [ms(v) for c in COLUMNS for v in (published[board.label][c], _latency_ms(board, c))]
        for board in boards
    ]
    return header, rows


def _optima(
    published: Published, with_splits: list[Scoreboard], without: list[Scoreboard]
) -> tuple[list[str], list[list[str]]]:
    header = ["model", "optimum (ms)", "without splits (ms)", "published HPA (ms)", "our HPA's gap"]
    rows = [
        [
            board.label,
            optimum_text(board),
            optimum_text(whole),
            ms(published[board.label]["Ours"]),
            gap_text(board.gap(_latency_ms(board, "Ours"))),
        ]
        for board, whole in zip(with_splits, without, strict=True)
    ]
    return header, rows


if __name__ == "__main__":
    main()
