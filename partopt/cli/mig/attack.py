"""Record a pool's predictions on labelled images, clean and under attack."""

import argparse
import contextlib
import sys

from partopt.cli.mig.networks import add_network_options, sources
from partopt.cli.mig.options import check_outputs, names
from partopt.cli.mig.progress import counting
from partopt.mig.files.predictions import read_labels, write_predictions
from partopt.problem.errors import InputError, check_count, check_number, unknown_name


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("labels", metavar="LABELS.csv", help="columns file and label; the images lie beside it")
    add_network_options(parser, "cpu")
    add("--together", type=names, metavar="A+B,...", help="groups to attack (default: each half)")
    add("--epsilon", type=int, default=16, help="largest change of a pixel, in 255ths (16)")
    add("--steps", type=int, default=10, help="of MI-FGSM (10)")


def run(args: argparse.Namespace) -> None:
    pool = sources(args)
    from partopt.mig.measure.attack import check_samples, predict_under_attacks
    from partopt.mig.measure.networks import find_device, load_classifier

    check_number("--epsilon", args.epsilon, 1, 255)
    check_count("--steps", args.steps, 1, 10_000)
    attacks = _attacks(list(pool), args.together)
    samples = read_labels(args.labels)
    check_outputs([args.output], [args.labels, *(path for path, _ in samples)])
    device = find_device(args.device)
    networks = {name: load_classifier(s).place(device, args.precision) for name, s in pool.items()}
    check_samples(networks, samples)
    rows, each = [], len(attacks) * len(pool)
    with (
        counting("attacking", len(samples) * each) as advance,
        contextlib.suppress(KeyboardInterrupt),
    ):
        for row in predict_under_attacks(
            networks, samples, attacks, args.epsilon / 255, args.steps
        ):
            rows.append(row)
            advance(1)
    last = (attacks[-1], list(pool)[-1])
    finished = {row[0] for row in rows if row[2:4] == last}
    if len(finished) < 2:
        raise KeyboardInterrupt
    if len(finished) < len(samples):
        print(f"Interrupted; keeping {len(finished)} finished images.", file=sys.stderr)
    write_predictions(args.output, (row for row in rows if row[0] in finished))
    print(f"Wrote {args.output}.")


def _attacks(models: list[str], together: tuple[str, ...] | None) -> list[tuple[str, ...]]:
    """Return the clean case, each member, and each group."""
    if together is None:
        groups = [models[::2], models[1::2]] if len(models) > 3 else [models]
    else:
        groups = [[name.strip() for name in group.split("+")] for group in together]
    for name in (name for group in groups for name in group):
        if name not in models:
            raise InputError(f"--together: {unknown_name('model', name, models)}")
    alone = [(model,) for model in models]
    distinct = {frozenset(group): tuple(dict.fromkeys(group)) for group in [(), *alone, *groups]}
    return list(distinct.values())
