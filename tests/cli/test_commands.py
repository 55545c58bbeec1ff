"""What every command has in common. Each package tests what its own commands do."""

import json
import subprocess
import sys

import pytest

from tests.chats.chat_files import chat, lines
from tests.support import run_cli, run_cli_process
from workbench.cli import _application
from workbench.cli.output import with_flags

LINE = "the tide turns at noon, and the boats come home"


def test_listing_the_commands_loads_no_heavy_library():
    script = "import sys, workbench.cli as cli; cli._application(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "workbench.cli.advise" in loaded
    assert not {"numpy", "polars", "plotly", "llama_cpp", "jinja2"} & set(loaded)


def test_a_process_reports_a_mistake_in_one_line(tmp_path):
    done = run_cli_process("cache", "info", tmp_path / "absent.bin")
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert "absent.bin" in line


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("advise --no-static --corpus stdlib", "only one of --static, --corpus and --no-static"),
        ("generate", "either --prompt or --prompt-file"),
        ("generate --prompt Hi --set draft", "--set takes name=value"),
        ("replay stdlib --corpus stdlib --static x", "give one of them"),
        ("prepare --model x --no-model", "either --model or --no-model"),
        ("storage --all", "give it with --prune"),
        ("study --sizes 25,many", "--sizes takes megabytes"),
    ],
)
def test_flags_that_make_no_sense_are_refused(command, complaint):
    done = run_cli(*command.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert complaint in done.stderr


def test_a_message_names_the_flag_and_leaves_a_path_alone(tmp_path, small):
    path = tmp_path / "a column=1.jsonl"
    path.write_text(lines({"title": "a", "body": "b"}))
    done = run_cli("followers", path, "--tokenizer", small.path)
    assert done.returncode == 2
    assert "Give --column with" in done.stderr
    assert "a column=1.jsonl" in done.stderr


def test_warnings_stay_out_of_the_json(tmp_path, small):
    log = tmp_path / "log.jsonl"
    log.write_text(lines(chat(LINE, LINE), {"odd": 1}))
    flags = ["--no-static", "--curve", "10,12,13,15", "--drafter", "adaptive", "--json"]
    done = run_cli("advise", "--workload", log, "--tokenizer", small.path, *flags)
    assert done.returncode == 0, done.stderr
    assert "warning: Left out log.jsonl, line 2" in done.stderr
    assert json.loads(done.stdout)[0]["reading"]["logged_answers"] == 1


@pytest.mark.parametrize(
    ("in_python", "in_the_shell"),
    [
        ('Take it as it is, with reading="exact".', "Take it as it is, with --reading exact."),
        (
            "max_tokens must be a number. Leave out model=.",
            "--max-tokens must be a number. Leave out --model.",
        ),
        ("memory_mb must be 1 or more", "--memory must be 1 or more"),
        ("No file a/max_tokens, max_tokens.txt or some_name; ctx = 5 and ctx=5", None),
    ],
)
def test_the_shell_spells_an_argument_as_its_flag(in_python, in_the_shell):
    assert with_flags(in_python, _application()) == (in_the_shell or in_python)
