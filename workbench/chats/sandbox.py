"""Compiles a chat template. It is a stranger's code, so it runs in Jinja's sandbox."""

import functools
import json
from datetime import date
from typing import Any, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment

# Some templates print today's date, which would change the prompt from one run to the next.
_FIXED_DATE = date(2026, 1, 1)


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and prints its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class _Sandbox(ImmutableSandboxedEnvironment):
    """DeepSeek's and Kimi's templates build lists and mappings of their own as they go."""

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        builds = type(obj) in (list, dict) and attr in ("append", "extend", "pop", "update")
        return builds or super().is_safe_attribute(obj, attr, value)


@functools.lru_cache(maxsize=8)
def compiled(template: str) -> jinja2.Template:
    environment = _Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    environment.globals.update(raise_exception=_refuse, strftime_now=_FIXED_DATE.strftime)
    # Jinja's own tojson escapes for HTML.
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False, default=list)
    environment.filters["from_json"] = json.loads
    return environment.from_string(template)
