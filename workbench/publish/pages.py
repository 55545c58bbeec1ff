"""Fills in the templates of every page: figures, the report, the room and the site."""

import json
from typing import Any

import jinja2
from markupsafe import Markup

from workbench.core.formats import number, percent, rounded
from workbench.plot import colours, stored, theme
from workbench.plot.exhibit import Exhibit

_LIGHT = {"paper": colours.PAPER, "ink": colours.INK, "muted": colours.MUTED, "grid": colours.GRID}
_DARK = {name: colours.DARK[colour] for name, colour in _LIGHT.items()}


def _spec(exhibit: Exhibit) -> dict[str, Any]:
    spec = json.loads(stored.spec(exhibit.figure))
    spec["layout"]["meta"] = {"alt": exhibit.alt}
    # In one order, so that a figure redrawn from its record gives the same bytes.
    return json.loads(json.dumps(spec, sort_keys=True))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("workbench.publish"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {}  # Jinja would sort the keys, and so the stages.
_templates.filters.update(spec=_spec, number=number, percent=percent, rounded=rounded)
_templates.globals.update(
    font=theme.FONT,
    palettes={"light": _LIGHT, "dark": _DARK},
    modes=["light", "dark"],  # A page follows the reader's system, unless it is given one of them.
    figure_script=stored.script,
)


def render(template: str, **values: Any) -> Markup:
    """Every value is escaped, unless it is Markup."""
    return Markup(_templates.get_template(template).render(values))
