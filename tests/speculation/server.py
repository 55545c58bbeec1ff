"""llama-server, as the tests of our drafters want it."""

from contextlib import contextmanager

from workbench.chats.transcript import Transcript
from workbench.models.server.session import ServerSession


@contextmanager
def llama_server(_program, model, flags):
    """Yields `complete(prompt, max_tokens, banned) -> (transcript, drafted, accepted)`."""

    def complete(prompt, max_tokens, banned=()):
        bias = [[token, False] for token in banned]
        done = server.complete(
            prompt, max_tokens, temperature=0, cache_prompt=False, logit_bias=bias
        )
        return (
            Transcript(tuple(prompt), max_tokens, answer=done.tokens),
            done.drafted,
            done.accepted,
        )

    with ServerSession(model, threads=1).serve(1024, f"-np 1 --no-warmup {flags}") as server:
        yield complete
