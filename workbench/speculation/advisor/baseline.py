"""The speculation that a user's line has already, which any advice must beat."""

from typing import Any

from workbench.core.errors import InputError
from workbench.models.heads import Draft
from workbench.models.server.session import ServerSession
from workbench.speculation.drafters import server_types
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.setting import Setting

# --spec-draft-n-max and --spec-draft-p-min where a line gives neither.
_DEFAULTS, _OLDER_DEFAULTS = (3, 0.0), (16, 0.75)


def own_setting(session: ServerSession, drafts: list[Draft]) -> Setting:
    """For forecasts. Real runs use the line itself, with any flag that this leaves out."""
    command, older = session.command, session.program.build.up_to_b9222
    ngrams = [name for name in command.types if name in server_types.TYPES]
    partner = _ngrams(server_types.in_servers_order(",".join(ngrams)), session) if ngrams else None
    if (draft := _draft(session, drafts, older=older)) is None:
        return partner or Setting.of("none")
    n_max, p_min = _OLDER_DEFAULTS if older else _DEFAULTS
    n_max = int(command.value("--spec-draft-n-max") or n_max)
    p_min = float(command.value("--spec-draft-p-min") or p_min)
    return (
        HeadSetting.make(draft, n_max, p_min, partner) if n_max else partner or Setting.of("none")
    )


def _draft(session: ServerSession, drafts: list[Draft], *, older: bool) -> Draft | None:
    file = session.command.value("--spec-draft-model")
    kinds = [name for name in session.command.types if name.startswith("draft-")]
    if not kinds and not (older and file):  # Build 9222 uses any draft model that it is given.
        return None
    for draft in drafts:
        if draft.path.samefile(file) if draft.path and file else not (draft.path or file):
            return draft
    raise InputError(
        f"The command asks for {', '.join(kinds) or 'a draft model'}, and there is no such head or "
        "draft model on disk that this llama-server can run. Name its file with -md."
    )


def _ngrams(family: str, session: ServerSession) -> Setting:
    values: dict[str, Any] = {}
    for setting, flag in server_types.flag_names(family).items():
        if (value := session.command.value(flag)) is not None:
            values[setting] = int(value) if value.isdigit() else value
    return Setting.of(family, state="server", **values)
