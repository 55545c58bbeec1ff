"""The user's own llama-server command: reading it, changing it, and measuring with it."""

import shlex
import socket
import subprocess

import psutil
import pytest

import workbench as wb
from tests.models import tiny
from tests.support import program
from workbench.core.errors import InputError, UnavailableError
from workbench.core.host import memory
from workbench.models import engines
from workbench.models.answers import answer_key
from workbench.models.sampling import GREEDY, Sampling
from workbench.models.server import room
from workbench.models.server.command import ServerCommand
from workbench.models.server.program import Program
from workbench.text import tokenizer_gguf

pytestmark = pytest.mark.usefixtures("home")
PROMPT = tuple(b"one two three four, one two three four, one two")


@pytest.fixture
def path(home):
    return tiny.tiny_llama(home / "my model.gguf")


@pytest.fixture
def session_of(path):
    """Makes the session of a real server with these flags."""
    program("llama-server")

    def make(flags="", model=path):
        command = ServerCommand.of(f"llama-server -m '{model}' -t 1 {flags}")
        return engines.session_to_advise(None, {}, command)

    return make


def needs_a_recent_build():
    program("llama-server")
    if Program().build.up_to_b9222:
        pytest.skip("needs a llama-server newer than b9222")


def test_only_the_speculation_changes():
    kept = "./llama-server -m 'a b.gguf' --port 1 --api-key k -ngld 9 --new-flag -1 --top_k 20"
    old = "--spec-default --spec_type draft-simple -md d.gguf --spec-ngram-mod-n-max 9 -lcd c"
    command = ServerCommand.of(kept.replace("--port", f"\\\n {old} --port"))
    assert command.types == ["ngram-mod", "draft-simple"]
    assert command.value("--spec-ngram-mod-n-max") == "9"
    assert str(command.with_speculation("")) == kept
    new = command.with_speculation("--spec-type draft-mtp")
    assert new.words == [*shlex.split(kept), "--spec-type", "draft-mtp"]
    assert ServerCommand.of(str(new)) == new == ServerCommand.of(new.words)


def test_sampling_context_and_thinking_are_the_lines(home, path):
    line = "llama serve -m ~/my\\ model.gguf --temp 1 --temperature .6 --top-k -1 -c 8192 -np 2"
    command = ServerCommand.of(line)
    assert command.model().path == path and command.program.subcommand == ("serve",)
    assert command.sampling(command.model()) == Sampling(0.6, top_k=0)
    assert (command.context, command.with_flags("-kvu").context) == (4096, 8192)
    assert command.thinking
    for flags in ("-rea off", """--chat-template-kwargs '{"enable_thinking": false}'"""):
        assert not ServerCommand.of(f"{line} {flags}").thinking


def test_the_template_is_the_lines(home, path):
    (home / "own.jinja").write_text("{{ messages[0].content }} {{ enable_thinking }} {{ mood }}")
    flags = f"--chat-template-file {home}/own.jinja -rea off --chat-template-kwargs"
    command = ServerCommand.of(["llama-server", "-m", path, *flags.split(), '{"mood": "calm"}'])
    assert command.model().chat_prompt("Hi") == "Hi False calm"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "start with its program"),
        ("-m a.gguf", "start with its program"),
        ("nohup llama-server -m a.gguf", "nothing else before"),
        ("caffeinate -i llama-server -m a.gguf", "nothing else before"),
        ("llama-server -m a.gguf > log", "without `>`"),
        ("llama-server -m 'a.gguf", "closing quotation"),
        ("llama-server --models-dir .", "name one model"),
        ("llama-server -m a.gguf", "no file 'a.gguf'"),
        ("llama-server -hf owner/repo", "Run your command once"),
        (7, "Cannot read"),
    ],
)
def test_a_mistake_is_named(line, cause):
    with pytest.raises(InputError, match=cause):
        ServerCommand.of(line).model()


def test_a_flag_that_the_build_refuses_and_a_second_model_are_named(session_of, path):
    with pytest.raises(InputError, match=r"does not take this command: .*--tmep"):
        session_of("--tmep 1")
    with pytest.raises(InputError, match="already sets the model"):
        engines.session_to_advise(path, {}, ServerCommand.plain(path))


def test_a_program_gets_the_library_path_that_stands_before_it(home):
    (home / "llama-server").write_text('#!/bin/sh\necho "version: 7 ($GGML_BACKEND_PATH)"')
    (home / "llama-server").chmod(0o755)
    command = ServerCommand.of(f"GGML_BACKEND_PATH=here {home}/llama-server -m a.gguf")
    assert command.program.build == (7, "here") and ServerCommand.of(command.words) == command


def test_without_a_command_the_server_on_path_advises(session_of, path):
    session = engines.session_to_advise(path, {})
    assert session.name == "llama-server" and session.command.words == [
        "llama-server",
        "-m",
        str(path),
    ]


def test_hf_is_the_file_that_the_server_keeps(home):
    repo, commit = home / ".cache/huggingface/hub/models--owner--repo", "a" * 40
    (repo / "snapshots" / commit).mkdir(parents=True)
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text(commit)
    for name in ("m-BF16", "m-F16", "m-Q4_K_M", "a-mtp-Q4_K_M"):
        tiny.tiny_llama(repo / "snapshots" / commit / f"{name}.gguf")
    for flags, name in {"": "m-Q4_K_M", ":f16": "m-F16", " -hff m-BF16.gguf": "m-BF16"}.items():
        command = ServerCommand.of(f"llama-server -t 1 -hf owner/repo{flags}")
        assert command.model().name == name
    program("llama-server")
    with engines.session_to_advise(None, {}, command).serve(64) as server:
        assert "--offline" in psutil.Process(server.pid).cmdline()
        assert server.complete(PROMPT, 2).generated == 2


def test_the_servers_that_measure_leave_the_users_things_alone(session_of, home, monkeypatch):
    for name in ("log", "keys"):
        (home / name).write_text("theirs")
    (home / "slots").mkdir()
    (home / "learnt").touch()
    monkeypatch.setenv("LLAMA_ARG_API_PREFIX", "/theirs")
    for variable in ("LLAMA_LOG_FILE", "LLAMA_ARG_LOG_FILE"):
        monkeypatch.setenv(variable, str(home / "log"))
    with socket.create_server(("127.0.0.1", 0)) as theirs:
        private = f"--port {theirs.getsockname()[1]} --api-key secret --api-key-file {home}/keys "
        private += f"--log-file {home}/log --slot-save-path {home}/slots --tools all"
        session = session_of(f"-c 512 -np 1 -ub 64 {private} --spec-type ngram-cache -lcd ~/learnt")
        with session.serve(64, None) as server:
            server.warm_up(97)
            assert server.complete(PROMPT, 8).generated == 8
            words = " ".join(psutil.Process(server.pid).cmdline())
    assert "-c 512 -np 1 -ub 64 --spec-type ngram-cache" in words
    assert not any(word in words for word in ("secret", "--tools", "slots", "learnt", "keys"))
    assert [(home / name).read_text() for name in ("log", "learnt")] == ["theirs", ""]


def test_speculation_from_a_variable_is_the_baseline_and_is_unset(session_of, monkeypatch):
    monkeypatch.setenv("LLAMA_ARG_SPEC_TYPE", "ngram-simple")
    session = session_of("--spec-ngram-simple-size-n 1 --spec-ngram-simple-size-m 4")
    for flags, drafts in ((None, True), ("", False)):
        with session.serve(400, flags) as server:
            assert bool(server.complete(PROMPT, 200, temperature=0).drafted) == drafts
    assert str(session.command.with_speculation("")).startswith("env -u LLAMA_ARG_SPEC_TYPE llama-")


def test_config_ini_counts_if_the_build_reads_it(session_of, home):
    (config := home / ".config/llama.cpp/config.ini").parent.mkdir(parents=True)
    lines = ["[*]", "c = 256 ; short", "spec-type = ngram-mod", f"log-file = {home}/log"]
    config.write_text("\n".join([*lines, "[other]", "temp = 2"]))
    session = session_of()
    command = session.command
    with session.serve(64) as server:
        assert server.complete(PROMPT, 2).generated == 2
    assert session.sampling.temperature == 0.8 and not (home / "log").exists()
    subprocess.run([*command.words, "--version"], capture_output=True, check=True)
    if (home / "log").exists():
        assert (command.context, command.types) == (256, ["ngram-mod"])
        assert "take `spec-type = ngram-mod` out of" in command.obstacle
    else:
        assert (command.context, command.types, command.obstacle) == (None, [], None)


def test_answers_are_stored_apart_only_for_flags_that_may_change_them(session_of):
    flags = ("", "--port 9 --spec-default -c 512", "--repeat-penalty 2")
    plain, same, other = (answer_key(session_of(one), PROMPT, 8, GREEDY) for one in flags)
    assert plain == same != other


def test_a_trace_gives_each_pass_and_the_prompts_cost(session_of):
    flags = "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3"
    answer = b"xone two thxeezone two three four, q!"
    grammar = "root ::= " + " ".join(f"<[{token}]>" for token in answer)
    with session_of().serve(200, flags) as server:
        done = server.trace(PROMPT, len(answer), grammar=grammar)
        again = server.complete([*PROMPT, 97, 98], 1)
    assert bytes(done.tokens) == answer and done.generated == len(answer)
    assert {(0, 0), (3, 3)} < {one[:2] for one in done.passes}
    drafted, accepted, ms, _, emitted = map(sum, zip(*done.passes, strict=True))
    assert (drafted, accepted) == (done.drafted, done.accepted)
    assert emitted == len(done.passes) + accepted == len(answer) - 1
    assert ms == pytest.approx(done.ms, abs=0.01)
    assert (done.prompt_read, again.prompt_read, again.prompt_cached) == (
        len(PROMPT),
        2,
        len(PROMPT),
    )


def test_a_hybrids_second_pass_is_traced_with_its_first(session_of, tiny_models):
    flags = "--spec-type ngram-simple --spec-ngram-simple-size-n 2 --spec-ngram-simple-size-m 3"
    answer = b"xone two thxeezone twa three four, q!"
    grammar = "root ::= " + " ".join(f"<[{token}]>" for token in answer)
    with session_of(model=tiny_models["qwen35"].path).serve(200, flags) as server:
        done = server.trace(PROMPT, len(answer), grammar=grammar)
    assert any(one.accepted < one.drafted for one in done.passes)
    assert sum(one.emitted for one in done.passes) == len(answer) - 1


@pytest.mark.parametrize("head", ["inside", "alone"])
def test_a_head_drafts(session_of, home, head):
    if head == "alone":
        needs_a_recent_build()
        tiny.tiny_qwen35(home / "mtp-qwen.gguf", head="alone")
    model = tiny.tiny_qwen35(home / "qwen.gguf", head="cut" if head == "alone" else head)
    session = session_of(model=model)
    (draft,) = session.drafts()
    flags = shlex.join([*draft.flags, "--spec-draft-n-max", "2", "--spec-draft-p-min", "0"])
    with session.serve(128, flags) as server:
        done = server.trace(PROMPT, 20, grammar="root ::= [a-z]+", ignore_eos=False)
    assert done.passes[0].drafted == 2 and done.drafted > 20


def test_no_more_servers_than_memory_holds(session_of, monkeypatch):
    session = session_of("-c 4096")
    one = room.needed_bytes(session.model, session.command)
    assert room.needed_bytes(session.model, session.command.with_flags("-ctk", "q8_0")) < one
    monkeypatch.setattr(memory, "available_bytes", lambda: 3 * one)
    assert session.groups(64, [None, "", "--spec-default"]) == [[None, ""], ["--spec-default"]]
    monkeypatch.setattr(memory, "total_bytes", lambda: memory.SYSTEM_BYTES + one + 1)
    with session.serve(64), pytest.raises(UnavailableError, match="does not fit beside"):
        session.serve(64)
    session.serve(64).close()


def test_the_server_splits_a_vocabulary_that_we_cannot(session_of, path, monkeypatch):
    def absent(*_):
        raise UnavailableError("needs llama-cpp-python")

    text = "naïve  <|im_end|> 漢"
    expected = wb.tokenizer(path).encode(text).tolist()
    monkeypatch.setattr(tokenizer_gguf, "FAMILIES", {})
    monkeypatch.setattr(tokenizer_gguf, "llama_encoder", absent)
    model = session_of(model=tiny.tiny_llama(path.with_name("other.gguf"))).model
    assert model.prompt_tokens(text).tolist() == expected
