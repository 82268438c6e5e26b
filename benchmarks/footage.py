"""How well awkward videos and images are read. It prints the table of docs/footage.md.

python -m benchmarks.footage FOLDER
"""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from fw_core.store.store import Store
from tools.footage_measures import measures


def main() -> None:
    """Prints a row for each file."""
    parser = ArgumentParser(prog="python -m benchmarks.footage", description="Measure how awkward files are read.")
    parser.add_argument("folder", type=Path, help="the files that docs/footage.md describes")
    folder = parser.parse_args().folder
    with TemporaryDirectory() as temporary:
        for name, measure, figure in measures(folder, Store(Path(temporary))):
            print(f"| `{name}` | {figure:.3g} {measure} |", flush=True)


if __name__ == "__main__":
    main()
