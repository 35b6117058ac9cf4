"""Where the folders that ship with the package are."""

from pathlib import Path


def bundled(name: str) -> Path:
    """Return the folder `templates` or `examples`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
