"""`workbench site`"""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli import options
from workbench.cli.output import print_json

app = typer.Typer()


@app.command()
def site(
    output: Annotated[Path, options.output_option("DIR", "Where the site goes.")],
    results: options.ResultFolders = None,
    as_json: options.Json = False,
) -> None:
    """Write a static site: an essay with live figures, a race of the stages, and the ledger."""
    from workbench.core.store import user_path
    from workbench.publish.site.build import write_site
    from workbench.results.folders import load_results

    written = write_site(load_results(*results or []), user_path(output))
    if as_json:
        print_json({"files": [path.name for path in written]})
    else:
        print(f"Wrote {len(written)} files. Open {output / 'index.html'}, or upload the folder.")
