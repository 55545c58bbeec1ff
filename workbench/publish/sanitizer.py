"""Sanitizes the HTML that `workbench lab` exports. nbconvert's own prints every <p> as text."""

import nh3

_ATTRIBUTES = {**nh3.ALLOWED_ATTRIBUTES, "*": {"class", "id", "style"}}


def clean_html(markup: str | bytes) -> str:
    """Keeps headings, tables and colours, and drops all that could run."""
    text = markup.decode() if isinstance(markup, bytes) else str(markup)
    return nh3.clean(text, attributes=_ATTRIBUTES)
