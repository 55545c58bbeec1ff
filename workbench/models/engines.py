"""The table of engines, and the choice among them."""

from contextlib import suppress

from workbench.core.errors import InputError, UnavailableError, WorkbenchError
from workbench.models import locate
from workbench.models.llama.session import LlamaSession
from workbench.models.mlx.session import MlxSession
from workbench.models.model import Model, ModelSource
from workbench.models.options import EngineOptions
from workbench.models.server.command import ServerCommand
from workbench.models.server.session import ServerSession
from workbench.models.session import LLAMA_SERVER, MLX, Session
from workbench.models.stepwise import StepwiseSession

# In order of preference.
ENGINES: tuple[type[Session], ...] = (LlamaSession, MlxSession, ServerSession)


def model(source: ModelSource = None) -> Model:
    """A model to run, fetched and converted if need be. After that it needs no network.

    `source` is a GGUF file, `owner/repo/file.gguf` on the hub, a name from `find_models()` such
    as Ollama's `llama3.2:1b`, or a hub name or folder: of an MLX model, or of one with Llama's
    architecture, which is converted to Q8_0. The default is SmolLM2-135M-Instruct.
    """
    if locate.is_only_for_mlx(source):
        return locate.mlx_model(source)
    try:
        return locate.gguf_model(source)
    except InputError:
        # Only Llama's architecture is converted, and MLX reads the others as they are.
        if not locate.is_gguf(source):
            with suppress(WorkbenchError):
                require(MLX)
                return locate.mlx_model(source)
        raise


def session_for(source: ModelSource = None, options: EngineOptions | None = None) -> Session:
    """The model in the engine that `options` name, or else in the first that can run it."""
    options = options or {}
    name = options.get("engine")
    engine = require(name, source)  # before a model is downloaded in vain
    found = _model_for(engine, source, named=name is not None)
    if found.format != engine.format:  # It turned out to be one that only MLX reads.
        engine = require(None, found)
    return engine(found, options.get("threads"), options.get("gpu_layers"))


def session_to_advise(
    source: ModelSource, options: EngineOptions, command: ServerCommand | None = None
) -> Session:
    """In the user's own server, or else the llama-server on PATH, since advice is flags for it."""
    name = options.get("engine")
    if command is None:
        if name is None and _is_installed(LLAMA_SERVER):
            source = model(source)
            name = LLAMA_SERVER if source.format == "gguf" else None
        return session_for(source, {**options, "engine": name})
    given = {"model": source, **{key: options.get(key) for key in ("threads", "gpu_layers")}}
    if name and _candidates(name, None) != [ServerSession]:
        given["engine"] = name
    if clashing := [key for key, value in given.items() if value is not None]:
        raise InputError(f"The server's command already sets the {clashing[0]}; give only one.")
    if objection := command.program.refusal(command.arguments):
        build = command.program.build
        raise InputError(f"{LLAMA_SERVER} {build} does not take this command: {objection}")
    return ServerSession(command.model(), command=command)


def stepwise_session_for(
    source: ModelSource = None, options: EngineOptions | None = None
) -> StepwiseSession:
    """A session that our own drafters can run in. Any other is refused before work is wasted."""
    engine = require((options or {}).get("engine"), source)
    if not engine.gives_logits:
        raise UnavailableError(
            f"{engine.name} gives no logits, so our drafters cannot run in it. They run in "
            "llama-cpp-python (`make llama`) or MLX."
        )
    session = session_for(source, options)
    assert isinstance(session, StepwiseSession)
    return session


def describe(source: ModelSource = None, engine: str | None = None) -> Model:
    """The model as `session_for` would find it. No engine need be installed."""
    if engine is None and (isinstance(source, Model) or locate.is_gguf(source)):
        return model(source)  # without waiting for an engine that is being compiled
    try:
        chosen = require(engine, source)
    except UnavailableError:
        chosen = _candidates(engine, source)[0]
    return _model_for(chosen, source, named=engine is not None)


def require(name: str | None = None, source: ModelSource = None) -> type[Session]:
    """The engine of that name, or else the first installed one that reads the model's format.

    Failing that, the error says how to get each that would do.
    """
    remedies = []
    for engine in _candidates(name, source):
        try:
            engine.version()
        except UnavailableError as error:
            remedies.append(str(error))
        else:
            return engine
    raise UnavailableError(" ".join(remedies))


def _is_installed(name: str) -> bool:
    try:
        return bool(require(name))
    except WorkbenchError:
        return False


def _candidates(name: str | None, source: ModelSource) -> list[type[Session]]:
    if name is None:
        ruled_out = {"gguf": locate.is_only_for_mlx, "mlx": locate.is_gguf}
        return [engine for engine in ENGINES if not ruled_out[engine.format](source)]
    # People also write llama.cpp, llama_cpp and llama-cpp-python.
    wanted = str(name).strip().lower().replace("_", "-").replace(".", "-").removesuffix("-python")
    if named := [engine for engine in ENGINES if engine.name == wanted]:
        return named
    names = ", ".join(engine.name for engine in ENGINES)
    raise InputError(f"There is no engine {name!r:.60}. The engines are {names}.")


def _model_for(engine: type[Session], source: ModelSource, *, named: bool) -> Model:
    """In the engine's format. If nobody asked for that engine, MLX's format will do instead."""
    if engine.format == "mlx":
        return locate.mlx_model(source)
    return locate.gguf_model(source) if named else model(source)
