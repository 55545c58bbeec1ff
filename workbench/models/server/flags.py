"""llama-server's flags that the workbench reads, changes or leaves out. All others pass through.

From llama.cpp's common/arg.cpp, at b9222 and in November 2026.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

# A row is a flag's name, its other spellings, and what follows LLAMA_ARG_ in its variables.
_READ = """
--model -m MODEL
--hf-repo -hf -hfr HF_REPO
--hf-file -hff HF_FILE
--ctx-size -c CTX_SIZE
--parallel -np N_PARALLEL
--threads -t THREADS
--gpu-layers -ngl --n-gpu-layers N_GPU_LAYERS
--device -dev DEVICE
--cache-type-k -ctk CACHE_TYPE_K
--cache-type-v -ctv CACHE_TYPE_V
--cache-ram -cram CACHE_RAM
--kv-unified -kvu KV_UNIFIED
--swa-full SWA_FULL
--temp --temperature TEMPERATURE
--top-k TOP_K
--top-p TOP_P
--min-p MIN_P
--seed -s
--reasoning -rea REASONING
--reasoning-budget THINK_BUDGET
--reasoning-effort REASONING_EFFORT
--reasoning-preserve REASONING_PRESERVE
--no-reasoning-preserve NO_REASONING_PRESERVE
--chat-template-file CHAT_TEMPLATE_FILE
--chat-template-kwargs CHAT_TEMPLATE_KWARGS LLAMA_CHAT_TEMPLATE_KWARGS
"""
# What is drafted. Where a draft model runs, such as -ngld, is the user's to say.
_SPECULATION = """
--spec-type SPEC_TYPE
--spec-default
--spec-draft-model -md --model-draft SPEC_DRAFT_MODEL
--spec-draft-hf -hfd -hfrd --hf-repo-draft SPEC_DRAFT_HF_REPO
--spec-draft-n-max SPEC_DRAFT_N_MAX
--spec-draft-n-min SPEC_DRAFT_N_MIN
--spec-draft-p-min --draft-p-min SPEC_DRAFT_P_MIN
--spec-draft-p-split --draft-p-split SPEC_DRAFT_P_SPLIT
--spec-synth-len SPEC_SYNTH_LEN
--spec-synth-rates SPEC_SYNTH_RATES
--lookup-cache-static -lcs
--lookup-cache-dynamic -lcd
"""
# A server that only measures must not take the user's address or key, write to their files, start
# their tools or open their tunnel. Some of these act as soon as they are parsed.
_PRIVATE = """
--host HOST
--port PORT
--reuse-port REUSE_PORT
--api-prefix API_PREFIX
--api-key LLAMA_API_KEY
--api-key-file API_KEY_FILE
--ssl-key-file SSL_KEY_FILE
--ssl-cert-file SSL_CERT_FILE
--path STATIC_PATH
--log-file LOG_FILE LLAMA_LOG_FILE
--log-disable
--log-jsonl LOG_JSONL
--log-colors LOG_COLORS LLAMA_LOG_COLORS
--log-prompts-dir
--slot-save-path SLOT_SAVE_PATH
--sleep-idle-seconds
--connect CONNECT
--connect-code CONNECT_CODE
--tools TOOLS
--tools-runtime TOOLS_RUNTIME
--mcp-servers-config MCP_SERVERS_CONFIG
--mcp-servers-json MCP_SERVERS_JSON
--agent -ag AGENT
--ui-mcp-proxy --webui-mcp-proxy UI_MCP_PROXY WEBUI_MCP_PROXY
"""
_WITHOUT_VALUE = {
    *("--kv-unified", "--swa-full", "--reasoning-preserve", "--no-reasoning-preserve"),
    *("--spec-default", "--reuse-port", "--log-disable", "--log-jsonl", "--connect", "--agent"),
    "--ui-mcp-proxy",
}


def _names(table: str) -> dict[str, str]:
    rows = [line.split() for line in table.strip().splitlines()]
    return {
        word if word.startswith(("-", "LLAMA_")) else f"LLAMA_ARG_{word}": row[0]
        for row in rows
        for word in row
    }


_NAMES = _names(_READ + _SPECULATION.lstrip() + _PRIVATE.lstrip())
_SPECULATION_NAMES, _PRIVATE_NAMES = _names(_SPECULATION), _names(_PRIVATE)


class Flag(NamedTuple):
    """One setting, from a command line, a variable or a config.ini."""

    name: str  # the first of its row above, or "" for a word that is passed through
    value: str
    typed: tuple[str, ...]

    @property
    def speculates(self) -> bool:
        return self.name in _SPECULATION_NAMES or self.name.startswith("--spec-ngram-")

    @property
    def is_private(self) -> bool:
        return self.name in _PRIVATE_NAMES

    @property
    def words(self) -> list[str]:
        """As a command line would have it."""
        return [self.name] if self.name in _WITHOUT_VALUE else [self.name, self.value]


def _name_of(word: str) -> str:
    word = word.replace("_", "-") if word.startswith("--") else word  # as llama.cpp does
    return _NAMES.get(word) or (word if word.startswith("--spec-ngram-") else "")


def in_arguments(arguments: Sequence[str]) -> Iterator[Flag]:
    words = iter(arguments)
    for word in words:
        name = _name_of(word) if word.startswith("-") else ""
        value = next(words, None) if name and name not in _WITHOUT_VALUE else None
        yield Flag(name, "1", (word,)) if value is None else Flag(name, value, (word, value))


def without(arguments: Sequence[str], unwanted: Callable[[Flag], bool]) -> tuple[str, ...]:
    kept = (flag for flag in in_arguments(arguments) if not unwanted(flag))
    return tuple(word for flag in kept for word in flag.typed)


def in_variable(variable: str, value: str) -> Flag:
    return Flag(_NAMES.get(variable, ""), value, (variable,))


def in_config(text: str) -> Iterator[Flag]:
    """The lines of a config.ini that every server obeys. Its other sections are for the router."""
    section, found = "default", []
    for line in text.splitlines():
        if header := re.match(r"\[\s*([^\]]*?)\s*\]", line):
            section = header[1]
        elif section in ("*", "default") and (pair := re.match(r"([\w.-]+)\s*=([^;#]*)", line)):
            name = _name_of(pair[1]) or _name_of(f"-{pair[1]}") or _name_of(f"--{pair[1]}")
            found.append((section, Flag(name, pair[2].strip(), (line,))))
    return (flag for _, flag in sorted(found, key=lambda entry: entry[0] != "*"))
