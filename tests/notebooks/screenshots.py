"""Runs notebooks in a real browser and saves every screen of them, to be looked at.

python -m tests.notebooks.screenshots 02_followers -o /tmp/screens
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.notebooks.lab import running_lab


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="a notebook's name, or the path of any .ipynb")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--full", action="store_true", help="leave WORKBENCH_QUICK off")
    parser.add_argument("--theme", choices=["light", "dark"], help="only this one")
    options = parser.parse_args()
    modes = [options.theme] if options.theme else ["light", "dark"]
    with tempfile.TemporaryDirectory() as home, running_lab(Path(home), not options.full) as lab:
        for path in map(Path, options.names):
            if path.is_file():
                shutil.copy(path, lab.folder)
            with lab.open(path.stem) as notebook:
                try:
                    notebook.run_all()
                finally:
                    print(*notebook.screenshots(options.output, path.stem, modes), sep="\n")


if __name__ == "__main__":
    main()
