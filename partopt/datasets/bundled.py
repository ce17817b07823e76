"""The models that come with partopt."""

from pathlib import Path


def data_dir() -> Path:
    """Return the repository's `datasets/` folder, or its copy in an installed wheel."""
    here = Path(__file__).resolve().parent
    return here / "data" if (here / "data").is_dir() else here.parents[1] / "datasets"


def bundled_models() -> dict[str, Path]:
    """Return the profile of each bundled model, by name."""
    return {path.stem: path for path in sorted((data_dir() / "models").glob("*.csv"))}
