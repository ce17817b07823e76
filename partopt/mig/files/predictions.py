"""Prediction tables, and the lists of labelled images from which they are made."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from partopt.datasets.bundled import data_dir
from partopt.datasets.files import PathLike
from partopt.datasets.table import read_table, write_table
from partopt.mig.files.cells import is_total, text, whole
from partopt.mig.problem.voting import Predictions
from partopt.problem.errors import InputError

MAX_ROWS = 2_000_000
BUNDLED = "bundled"
CLEAN = "clean"
_COLUMNS = ("image", "label", "attack", "model", "prediction")


def read_predictions(path: PathLike = BUNDLED) -> Predictions:
    """Read a table that has every model's answer to every image under every attack."""
    if path == BUNDLED:
        path = data_dir() / "mig" / "predictions.csv"
    columns = [[name] for name in _COLUMNS]
    table = read_table(path, columns, MAX_ROWS, ("image", "attack", "model"), _COLUMNS[1::3])
    labels: dict[str, int] = {}
    answers: dict[tuple[str, tuple[str, ...], str], int] = {}
    for row in table.rows:
        if is_total(table, row, "model"):
            continue
        image, label = text(table, row, "image"), whole(table, row, "label")
        if labels.setdefault(image, label) != label:
            raise table.error(row, table.required("label"), f"image {image!r} has two labels.")
        hit = text(table, row, "attack")
        attack = () if hit.lower() == CLEAN else tuple(sorted(map(str.strip, hit.split("+"))))
        answer = whole(table, row, "prediction")
        if answers.setdefault((text(table, row, "model"), attack, image), answer) != answer:
            raise table.error(row, table.required("prediction"), "an earlier row gives another.")
    models = sorted({model for model, _, _ in answers})
    attacks = sorted({attack for _, attack, _ in answers} | {()}, key=lambda a: (len(a), a))
    images = sorted(labels, key=lambda name: (len(name), name))
    if len(images) < 2:
        raise InputError(f"{path}: at least two images are needed, so that one can be held out.")
    try:
        flat = [answers[key] for key in product(models, attacks, images)]
    except KeyError as error:
        model, attack, image = error.args[0]
        case = "+".join(attack) or CLEAN
        raise InputError(
            f"{path}: no row for model {model!r}, attack {case!r} and image {image!r}; add it."
        ) from None
    shaped = np.array(flat, np.int64).reshape(len(models), len(attacks), len(images))
    return Predictions(tuple(models), tuple(attacks), np.array([labels[i] for i in images]), shaped)


def write_predictions(
    path: PathLike, rows: Iterable[tuple[int, int, tuple[str, ...], str, int]]
) -> None:
    lines = ((i, label, "+".join(hit) or CLEAN, m, answer) for i, label, hit, m, answer in rows)
    write_table(path, _COLUMNS, lines)


def read_labels(path: PathLike) -> list[tuple[Path, int]]:
    """Return each image, found beside the list, with its class number."""
    table = read_table(path, [["file"], ["label"]], MAX_ROWS, ["file"], ["label"])
    samples = []
    for row in table.rows:
        image = Path(path).parent / text(table, row, "file")
        if not image.is_file():
            raise table.error(row, table.required("file"), f"{image} is not a file.")
        samples.append((image, whole(table, row, "label")))
    if len(samples) < 2:
        raise InputError(f"{path}: list at least two images.")
    return samples
