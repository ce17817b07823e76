"""Measure latency by batch on a GPU or MIG instance, without reconfiguring it."""

import argparse

from partopt.cli.mig.networks import add_network_options, sources
from partopt.cli.mig.options import check_outputs, names
from partopt.cli.mig.progress import counting
from partopt.mig.files.latency import Cell, write_latencies
from partopt.problem.errors import InputError, check_count

_ESTIMATE = "an estimate from operation counts, not a measurement"


def batches(text: str) -> list[int]:
    return sorted({int(name) for name in names(text)})


def configure(parser: argparse.ArgumentParser) -> None:
    add_network_options(parser, "cuda")
    add = parser.add_argument
    add("--batches", type=batches, default="1,2,4,8,16,32,64", help="default: %(default)s")
    add("--repeats", type=int, default=30, help="timed runs of each batch (%(default)s)")
    add("--gpu", help="label the rows so, not by the device's name")
    add("--profile", help="the same for the instance size, such as 1g.10gb")
    add("--estimate", action="store_true", help="use no GPU: estimate every size of an A100-80GB")


def run(args: argparse.Namespace) -> None:
    pool = sources(args)
    check_count("--repeats", args.repeats, 1, 10_000)
    for batch in args.batches or [0]:
        check_count("--batches", batch, 1, 4096)
    check_outputs([args.output], [])
    (_estimate if args.estimate else _measure)(args, pool)
    print(f"Wrote {args.output}.")


def _measure(args: argparse.Namespace, pool: dict[str, str]) -> None:
    from partopt.mig.measure.latency import device_name, identify, measure_ms
    from partopt.mig.measure.networks import find_device, load_classifier

    device = find_device(args.device)
    gpu, profile = identify(device_name(device), args.gpu, args.profile)
    networks = {name: load_classifier(source, pretrained=False) for name, source in pool.items()}
    cells: list[Cell] = []
    with counting("measuring", len(pool) * len(args.batches)) as advance:
        for name in pool:
            network = networks.pop(name).place(device, args.precision)
            for batch in args.batches:
                cells.append((name, profile, batch, measure_ms(network, batch, args.repeats)))
                advance(1)
            del network  # The next model gets all of the instance's memory.
    write_latencies(args.output, gpu, cells, f"measured on {device_name(device)}, {args.precision}")


def _estimate(args: argparse.Namespace, pool: dict[str, str]) -> None:
    from partopt.mig.measure.estimate import GPU, count_operators, estimate_ms
    from partopt.mig.measure.networks import find_device, load_classifier

    if args.gpu or args.profile or args.precision != "float32":
        raise InputError(f"--estimate covers every size of the {GPU.name}, in float32 only.")
    cells: list[Cell] = []
    for name, source in pool.items():
        network = load_classifier(source, pretrained=False).place(find_device("cpu"), "float32")
        operators = count_operators(network)
        cells += [
            (name, p, b, estimate_ms(operators, p, b)) for p in GPU.profiles for b in args.batches
        ]
    write_latencies(args.output, GPU, cells, _ESTIMATE)
