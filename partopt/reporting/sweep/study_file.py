"""Reading a study from a TOML file, or a built-in one by name."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from partopt.datasets.files import PathLike, blaming, read_toml
from partopt.datasets.generate import FAMILIES, generate
from partopt.datasets.settings import known_keys, parse_cluster, parse_costs
from partopt.problem.cluster import MAX_SERVERS
from partopt.problem.errors import InputError, check_count, check_number, unknown_name
from partopt.problem.graph import MAX_LAYERS, Graph
from partopt.reporting.entrants import from_folder, split_names
from partopt.reporting.sweep.study import MAX_PROBLEMS, SETTINGS, Study, check_problem_count

BUILT_IN = ("fixed", "bandwidth", "servers", "epc", "small")
_SCALARS = ("title", "time_limit_s", "seed", "threads")
_OPTION_NAMES = {
    "bandwidth": "bandwidth_mbps",
    "rtt": "rtt_ms",
    "epc": "epc_mb",
    "time_limit": "time_limit_s",
}
_MOST_GENERATED_LAYERS = 10 * MAX_LAYERS


def read_studies(study: PathLike) -> list[Study]:
    """Return the study in a file or with a built-in name; for `all`, every built-in one."""
    path, name = Path(study), str(study).lower()
    if path.is_file() or path.suffix or path.name != str(study):
        return [_read(path)]
    if name not in (*BUILT_IN, "all"):
        raise InputError(f"no such file, and {unknown_name('study', study, [*BUILT_IN, 'all'])}")
    folder = Path(__file__).with_name("studies")
    return [_read(folder / f"{each}.toml") for each in (BUILT_IN if name == "all" else [name])]


def _read(path: Path) -> Study:
    data, folder = read_toml(path), path.parent
    with blaming(path):
        top = _keys(
            data, ["models", "generate", "methods", "settings", "vary", *_SCALARS, *SETTINGS]
        )
        with blaming("[settings]"):
            written = _keys(top.get("settings", {}), SETTINGS)
        for key in written.keys() & top.keys():
            raise InputError(f"{key} is given twice; remove one.")
        written |= {key: value for key, value in top.items() if key in SETTINGS}
        settings = {key: _setting(key, value, folder) for key, value in written.items()}
        with blaming("[vary]"):
            vary = {
                key: [_setting(key, value, folder) for value in _listed(values)]
                for key, values in _keys(top.get("vary", {}), SETTINGS).items()
            }
        models: list[PathLike | Graph] = [
            _located(_text("a model", model), folder) for model in _listed(top.get("models", []))
        ]
        if "generate" in top:
            with blaming("[generate]"):
                models += _generated(top["generate"])
        if not models:
            raise InputError('no models; add models = ["resnet50"], or a [generate] table.')
        methods = [
            from_folder(name, folder)
            for method in _listed(top.get("methods", list(Study.methods)))
            for name in split_names(_text("a method", method))
        ]
        scalars = {key: top[key] for key in _SCALARS if key in top}
        _text("title", scalars.get("title", ""))
        return Study(path.stem, models, methods, settings, vary, file=path, **scalars)


def _keys(data: object, allowed: Any) -> dict[str, Any]:
    """Return a table by its keys, which may also be spelt as the command line's options."""
    spelt = [option for option, key in _OPTION_NAMES.items() if key in allowed]
    table = known_keys(data, [*allowed, *spelt])
    for option in (option for option in spelt if option in table):
        if _OPTION_NAMES[option] in table:
            raise InputError(f"{option} and {_OPTION_NAMES[option]} are the same; remove one.")
    return {_OPTION_NAMES.get(key, key): value for key, value in table.items()}


def _setting(key: str, value: Any, folder: Path) -> Any:
    """Return one value of a setting, as `load` takes it."""
    if key == "servers" and isinstance(value, str):
        return int(value) if value.isdecimal() else value.split(",")
    if isinstance(value, list):
        kind = {"servers": str, "speeds": int | float}.get(key)
        if kind is None or not all(isinstance(item, kind) for item in value):
            raise InputError(f"{key} takes one value here; to try several, list them in [vary].")
        return value
    if key in ("cluster", "costs") and isinstance(value, Mapping):
        with blaming(key):
            return parse_cluster(value) if key == "cluster" else parse_costs(value)
    if key in ("cluster", "costs"):
        return _located(_text(key, value), folder)
    if key == "layers":
        return _text(key, value)
    if key == "speeds":
        raise InputError(
            "speeds must be a list such as [1, 0.93]; in [vary], a list of such lists."
        )
    if key == "cold_start":
        if not isinstance(value, bool):
            raise InputError(f"cold_start must be true or false, not {value!r}.")
    elif key in ("servers", "max_split"):
        check_count(key, value, 1, MAX_SERVERS)
    else:
        check_number(key, value)
    return value


def _generated(data: object) -> list[Graph]:
    table = known_keys(data, ["families", "layers", "seeds"])
    if "layers" not in table:
        raise InputError("no layers; add the sizes, as in layers = [8, 12].")
    families = [
        _text("a family", name).lower() for name in _listed(table.get("families", [*FAMILIES]))
    ]
    sizes, seeds = _listed(table["layers"]), table.get("seeds", 1)
    for size in sizes:
        check_count("layers", size, 1, MAX_LAYERS)
    check_count("seeds", seeds, 1, MAX_PROBLEMS)
    check_problem_count(len(families) * len(sizes) * seeds)
    if len(families) * sum(sizes) * seeds > _MOST_GENERATED_LAYERS:
        raise InputError(f"more than {_MOST_GENERATED_LAYERS:,} layers in all, which is the limit.")
    # With one seed for every size, each model would be the start of the next larger one.
    recipes = itertools.product(sizes, range(seeds))
    numbered = [(size, size * 1000 + seed) for size, seed in recipes]
    return [generate(family, size, seed) for family in families for size, seed in numbered]


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(name: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{name} must be text in quotes, not {str(value)[:40]!r}.")
    return value.strip()


def _located(name: str, folder: Path) -> PathLike:
    """Return a file's path from the study's folder; a preset's or bundled model's name stays."""
    return (
        folder / Path(name).expanduser() if Path(name).suffix or (folder / name).is_file() else name
    )
