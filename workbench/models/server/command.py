"""The line with which someone starts llama-server, and what it means."""

import json
import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

from workbench.core import store
from workbench.core.errors import InputError
from workbench.models import discovery
from workbench.models.model import Model
from workbench.models.sampling import MAX_SEED, Sampling
from workbench.models.server import flags
from workbench.models.server.flags import Flag
from workbench.models.server.program import CONFIG, Program
from workbench.text.files import read_text

SYSTEM_CONFIG = "/etc" / CONFIG
_EXAMPLE = "as in `llama-server -m MODEL.gguf -c 8192`"
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_FOR_THE_LOADER = re.compile(r"DYLD_|LD_|GGML_|\w+_VISIBLE_DEVICES=")
_SHELL_SYNTAX = re.compile(r"\d?>.*|&>.*|[|&;]{1,2}")
_USUAL_SLOTS = 4
_OFF = ("off", "disabled", "false", "0")


@dataclass(frozen=True)
class ServerCommand:
    """Settings come from config.ini, then from variables, then from the line, and the last wins."""

    program: Program = Program()  # noqa: RUF009 - it is frozen
    arguments: tuple[str, ...] = ()
    assigned: tuple[str, ...] = ()  # each NAME=value that stands before the program
    unset: tuple[str, ...] = ()  # variables that `env -u` takes away

    @classmethod
    def of(cls, line: "str | Sequence[str] | ServerCommand") -> "ServerCommand":
        """From the line as a shell would get it, or from its words."""
        if isinstance(line, ServerCommand):
            return line
        words, assigned, unset = _words_of(line), [], []
        while words and (words[0] in ("env", "-u") or _ASSIGNMENT.fullmatch(words[0])):
            word = words.pop(0)
            if word == "-u" and words:
                unset.append(words.pop(0))
            elif word != "env":
                assigned.append(word)
        if not words or words[0].startswith("-"):
            raise InputError(f"The server's command must start with its program, {_EXAMPLE}.")
        name, *arguments = words
        subcommand = tuple(takewhile(lambda word: not word.startswith("-"), arguments))
        wrapped = any(Path(word).name == Program.name for word in arguments[:4])
        if subcommand not in ((), ("serve",), ("server",)) or (wrapped and "llama" not in name):
            raise InputError(
                f"Give the server's own command, {_EXAMPLE}, with nothing else before its flags; "
                f"not `{shlex.join(words[:2]):.80}`."
            )
        program = Program(name, subcommand, tuple(filter(_FOR_THE_LOADER.match, assigned)))
        return cls(program, tuple(arguments[len(subcommand) :]), tuple(assigned), tuple(unset))

    @classmethod
    def plain(
        cls, path: Path | None, threads: int | None = None, gpu_layers: int | None = None
    ) -> Self:
        """For the llama-server on PATH. A setting that is None is left to it."""
        given = {"-m": path or "MODEL.gguf", "-t": threads, "-ngl": gpu_layers}
        pairs = [(flag, str(value)) for flag, value in given.items() if value is not None]
        return cls(arguments=tuple(word for pair in pairs for word in pair))

    @property
    def words(self) -> list[str]:
        """Fit for `subprocess`, which knows nothing of a shell's NAME=value."""
        before = [*(word for name in self.unset for word in ("-u", name)), *self.assigned]
        program = [self.program.name, *self.program.subcommand]
        return [*(["env", *before] if before else []), *program, *self.arguments]

    def __str__(self) -> str:
        return shlex.join(self.words)

    @property
    def variables(self) -> dict[str, str]:
        """The whole environment in which the line would run."""
        inherited = {name: value for name, value in os.environ.items() if name not in self.unset}
        return inherited | dict(word.split("=", 1) for word in self.assigned)

    @property
    def user_config(self) -> Path:
        return Path(self.variables.get("XDG_CONFIG_HOME") or Path.home() / ".config") / CONFIG

    def configured(self, path: Path) -> list[Flag]:
        """What one config.ini sets, if this build reads it."""
        if not (os.path.isfile(path) and self.program.is_here and self.program.reads_config):  # noqa: PTH113
            return []
        with store.reading(path):
            return list(flags.in_config(path.read_text(errors="replace")))

    def _in_variables(self) -> list[Flag]:
        found = (flags.in_variable(*pair) for pair in self.variables.items())
        return [flag for flag in found if flag.name and self._obeys(flag)]

    def _obeys(self, flag: Flag) -> bool:
        """Builds differ in which flags have a variable, and their help names those that do."""
        return flag.is_private or not self.program.is_here or flag.typed[0] in self.program.help

    def _in_force(self) -> list[Flag]:
        configured = [*self.configured(SYSTEM_CONFIG), *self.configured(self.user_config)]
        return [*configured, *self._in_variables(), *flags.in_arguments(self.arguments)]

    def value(self, name: str) -> str | None:
        """Of a flag that `flags` lists, by its first name there. One without a value gives "1"."""
        return {flag.name: flag.value for flag in self._in_force()}.get(name)

    def number(self, name: str) -> float | None:
        if (value := self.value(name)) is None:
            return None
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", value.strip()):
            raise InputError(f"{name} in the server's command must be a number, not {value!r:.40}.")
        return float(value)

    def is_on(self, name: str) -> bool:
        return (self.value(name) or "off") not in _OFF

    @property
    def speculation(self) -> list[str]:
        return [word for flag in self._in_force() if flag.speculates for word in flag.words]

    @property
    def types(self) -> list[str]:
        """Those that it names. Each `--spec-type` adds to the ones before it."""
        named: list[str] = []
        for flag in self._in_force():
            if flag.name == "--spec-default":
                named.append("ngram-mod")
            elif flag.name == "--spec-type" and "none" not in flag.value.split(","):
                named += flag.value.split(",")
        return list(dict.fromkeys(named))

    @property
    def obstacle(self) -> str | None:
        """What to do before another line's speculation can be the only one in force."""
        for path in (self.user_config, SYSTEM_CONFIG):
            if lines := [flag.typed[0] for flag in self.configured(path) if flag.speculates]:
                return f"First take `{'`, `'.join(lines)}` out of {path}; no flag can cancel that."
        return None

    def without(self, unwanted: Callable[[Flag], bool]) -> Self:
        """The same line, less those of its flags and variables."""
        names = [flag.typed[0] for flag in self._in_variables() if unwanted(flag)]
        return replace(
            self,
            arguments=flags.without(self.arguments, unwanted),
            assigned=tuple(word for word in self.assigned if word.split("=")[0] not in names),
            unset=(*self.unset, *(name for name in names if name in os.environ)),
        )

    def with_speculation(self, new: str | Sequence[str]) -> Self:
        words = shlex.split(new) if isinstance(new, str) else new
        return self.without(lambda flag: flag.speculates).with_flags(*words)

    def with_flags(self, *words: str) -> Self:
        """With these at the end, in place of the same flags earlier in the line."""
        names = {flag.name for flag in flags.in_arguments(words)} - {""}
        kept = flags.without(self.arguments, lambda flag: flag.name in names)
        return replace(self, arguments=(*kept, *words))

    @property
    def slots(self) -> int:
        return max(0, int(self.number("--parallel") or 0)) or _USUAL_SLOTS

    @property
    def slots_sharing_context(self) -> int:
        """With `-np`, each slot gets only its share of `-c`, unless they have one KV cache."""
        return 1 if self.is_on("--kv-unified") else max(1, int(self.number("--parallel") or 1))

    @property
    def context(self) -> int | None:
        """The most tokens in one request, if the line sets that."""
        return int(self.number("--ctx-size") or 0) // self.slots_sharing_context or None

    @property
    def thinking(self) -> bool:
        """Whether a model that can think is let."""
        return self._template_variables().get("enable_thinking") is not False

    def sampling(self, model: Model) -> Sampling:
        """What the server does when a request says nothing."""
        names = {"temperature": "--temp", "top_k": "--top-k", "top_p": "--top-p"}
        given = {key: self.number(name) for key, name in (names | {"min_p": "--min-p"}).items()}
        # llama.cpp takes what lies past either end for that end.
        own: dict[str, Any] = {key: max(to, 0) for key, to in given.items() if to is not None}
        own |= {key: min(own[key], 1) for key in ("top_p", "min_p") if key in own}
        if "top_k" in own:
            own["top_k"] = int(own["top_k"])
        if (seed := self.number("--seed")) and 0 < seed <= MAX_SEED:
            own["seed"] = int(seed)
        return model.sampling.changed(**own)

    def model(self) -> Model:
        """With the chat template as the line sets it. Nothing is downloaded."""
        if repo := self.value("--hf-repo"):
            path = discovery.fetched_by_server(repo, self.value("--hf-file"), self.variables)
        elif named := self.value("--model"):
            if not os.path.isfile(path := Path(named)):  # noqa: PTH113 - long names raise
                raise InputError(f"There is no file {named!r:.200}, which the command's -m names.")
        else:
            raise InputError(f"The server's command must name one model, by -m or -hf, {_EXAMPLE}.")
        model = Model.from_gguf(path, discovery.name_of(path))
        if file := self.value("--chat-template-file"):
            model.template = replace(model.template, source=read_text(Path(file)), name=file)
        if variables := self._template_variables():
            model.template = replace(model.template, variables=json.dumps(variables))
        return model

    def _template_variables(self) -> dict[str, Any]:
        try:
            variables = dict(json.loads(self.value("--chat-template-kwargs") or "{}").items())
        except (ValueError, AttributeError):
            raise InputError(
                "--chat-template-kwargs in the server's command must be a JSON object, in quotes."
            ) from None
        if self.value("--reasoning") not in (None, "auto", "-1"):
            variables["enable_thinking"] = self.is_on("--reasoning")
        if self.value("--reasoning-budget") == "0":
            variables["enable_thinking"] = False
        if (effort := self.value("--reasoning-effort")) not in (None, "default"):
            variables["reasoning_effort"] = effort
        if self.is_on("--no-reasoning-preserve") or self.value("--reasoning-preserve") in _OFF:
            variables["preserve_reasoning"] = False
        return variables


def _words_of(line: str | Sequence[str]) -> list[str]:
    try:
        if not isinstance(line, str):
            words = [os.fspath(word) if isinstance(word, Path) else str(word) for word in line]
        else:
            split = shlex.split(re.sub(r"\\\r?\n", "", line).strip().removeprefix("$ "))
            words = [os.path.expanduser(os.path.expandvars(word)) for word in split]  # noqa: PTH111
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read the server's command ({error}). Give it {_EXAMPLE}."
        ) from None
    if isinstance(line, str) and (syntax := next(filter(_SHELL_SYNTAX.fullmatch, words), None)):
        raise InputError(f"Give the server's command alone, without `{syntax:.40}` and the rest.")
    if any("\0" in word for word in words):
        raise InputError("The server's command holds a NUL character, which no program can take.")
    return words
