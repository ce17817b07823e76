"""Learn, in the simulator, a policy that draws each query's ensemble."""

import argparse

from partopt.cli.mig.options import add_serving_options, check_outputs, stored_predictions
from partopt.cli.mig.progress import counting
from partopt.mig import read_plan
from partopt.mig.files.policy_file import write_policy
from partopt.mig.learning.policy import DEFAULT_ENTROPY, DEFAULT_LATE_PENALTY, DEFAULT_STEPS
from partopt.mig.simulation.control import change_plan, rotated
from partopt.problem.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add_serving_options(parser)
    add = parser.add_argument
    add("-o", "--output", required=True, metavar="POLICY.json")
    add("--steps", type=int, default=DEFAULT_STEPS, help="queries to train on (%(default)s)")
    add(
        "--late-penalty",
        type=float,
        default=DEFAULT_LATE_PENALTY,
        help="a right vote is worth 1 (%(default)s)",
    )
    add(
        "--entropy",
        type=float,
        default=DEFAULT_ENTROPY,
        help="least bits to a model, 0 to 1 (%(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from partopt.mig.learning.environment import EnsembleEnv
    from partopt.mig.learning.train import train

    stored = read_plan(args.plan)
    check_outputs([args.output], [args.plan, args.predictions, stored.predictions])
    predictions = stored_predictions(args, stored)
    if predictions is None:
        raise InputError("training needs --predictions: a table from 'mig attack', or 'bundled'.")
    problem, plan, reserve = stored.problem, stored.plan, args.reserve
    deployments = [(problem, plan)]
    for _ in args.reserve:
        problem, reserve = rotated(problem, reserve)
        plan = change_plan(problem, plan, stored.method).plan
        deployments.append((problem, plan))
    env = EnsembleEnv(deployments, predictions, late_penalty=args.late_penalty, router=args.router)
    with counting("training", args.steps) as advance:
        policy = train(env, args.steps, args.seed, args.entropy, advance)
    write_policy(args.output, policy)
    print(f"Wrote {args.output}; try it with 'partopt mig simulate --policy'.")
