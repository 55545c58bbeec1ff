"""A way of drafting: its settings, and how a drafter is made from them."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from workbench.core.binding import Handle, lib
from workbench.core.checks import whole_number
from workbench.core.errors import InputError
from workbench.drafting.drafter import checked_caches
from workbench.drafting.native_drafter import MAX_DRAFT, NativeDrafter
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.live import LiveDrafter, LiveNativeDrafter
from workbench.text.tokenizers import Tokenizer

Settings = dict[str, Any]


@dataclass(frozen=True)
class ServerRules:
    """The llama-server that the state "server" follows."""

    slots: int = 4
    older: bool = False  # follow build 9222 where later builds differ from it


@dataclass(frozen=True)
class TargetModel:
    """What a drafter may need to know about the model that it drafts for."""

    curve: VerifyCurve | None = None
    tokenizer: Tokenizer | None = None
    end_tokens: frozenset[int] = frozenset()
    server: ServerRules = ServerRules()


Maker = Callable[[Settings, TargetModel], LiveDrafter]


@dataclass(frozen=True)
class DrafterType:
    """A way of drafting. With settings it makes a `ConfiguredDrafter`."""

    defaults: Settings
    make: Maker
    longest: Callable[[Settings], int] = itemgetter("draft")
    flags: Callable[[Settings], str | None] = lambda _: None
    borrowed: bool = False  # `make` returns the user's own object, which cannot start cold
    reads_curve: bool = False
    make_served: Maker | None = None  # for the state "server", if llama-server has this type

    def checked(self, name: str, given: Settings) -> Settings:
        if unknown := [key for key in given if key not in self.defaults]:
            known = ", ".join(self.defaults) or "none"
            raise InputError(f"{name} has no setting {unknown[0]!r}. Its settings: {known}.")
        settings = self.defaults | given
        for key, default in self.defaults.items():
            value = settings[key]
            if type(default) is int:
                least, most = (1, MAX_DRAFT) if key == "draft" else (0, 2**31 - 1)
                settings[key] = whole_number(key, value, least, most)
            elif type(default) is bool and not isinstance(value, bool):
                raise InputError(f"{key} must be true or false, not {value!r}.")
            elif type(default) is float:
                if not isinstance(value, numbers.Real) or not math.isfinite(value):
                    raise InputError(f"{key} must be a number, not {value!r}.")
                settings[key] = float(value)
        checked_caches(settings.get("static"), settings.get("dynamic"), None)
        return settings


def native(function: Any, *arguments: Any) -> LiveDrafter:
    handle = Handle.opened_by(function, *arguments, free=lib.wb_drafter_free, what="drafter")
    return LiveNativeDrafter(NativeDrafter(handle), gives_reasons=True)
