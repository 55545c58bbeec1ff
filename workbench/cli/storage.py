"""`workbench storage`"""

from typing import Annotated, Any

import typer

from workbench.cli import options
from workbench.cli.output import print_json
from workbench.core.errors import InputError
from workbench.core.formats import counted, number

app = typer.Typer()

_NAMES_SHOWN = 8


@app.command()
def storage(
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove your text, and what is quick to remake.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="With --prune: also models, curves and servers.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show what the cache folder holds, and prune it. Files that are not ours are left alone."""
    from workbench.core.storage import survey

    if everything and not prune:
        raise InputError("--all says how much to prune; give it with --prune.")
    found = survey(prune=prune, everything=everything)
    if as_json:
        print_json(found)
        return
    if prune:
        print(f"Removed {_size(found['removed_bytes'])}.")
        _print_kinds(found["kinds"], removed=True)
        print()
    print(f"{found['folder']} holds {_size(found['bytes'])} of the workbench's files.")
    _print_kinds(found["kinds"], removed=False)
    print("\n--prune removes all but the kinds marked *, and --prune --all those too.")
    print("Downloads are in the Hugging Face client's own cache; `hf cache --help` manages that.")


def _print_kinds(kinds: list[dict[str, Any]], *, removed: bool) -> None:
    for kind in kinds:
        entries = [entry for entry in kind["entries"] if entry["removed"] == removed]
        if not entries:
            continue
        mark = " *" if kind["dear"] else ""
        title = f"{kind['title']}{mark}, {counted(len(entries), 'file')}"
        print(f"{_total(entries):>10}  {title}")
        shown = [entry for entry in entries if entry["name"]][:_NAMES_SHOWN]
        for entry in shown:
            name = "".join(c if c.isprintable() else "?" for c in entry["name"])
            print(f"{_size(entry['bytes']):>22}  {name}, last used {entry['last_used']}")
        if shown and (rest := [entry for entry in entries if entry not in shown]):
            print(f"{_total(rest):>22}  {len(rest):,} more")


def _total(entries: list[dict[str, Any]]) -> str:
    return _size(sum(entry["bytes"] for entry in entries))


def _size(size: int) -> str:
    units = [(1e9, "GB"), (1e6, "MB"), (1e3, "KB")]
    return next((f"{number(size / one)} {unit}" for one, unit in units if size >= one), f"{size} B")
