"""What the parts of a survey share: the model, how hard to try, and the shape of a result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from workbench.core.errors import UnavailableError
from workbench.core.settings import sized
from workbench.corpora.corpus import CorpusSource
from workbench.models import locate
from workbench.models.llama.session import LlamaSession
from workbench.models.model import Model

Row = dict[str, Any]


@dataclass(frozen=True)
class SurveySizes:
    repeats: int
    tokens: int  # generated for one sample
    prompt: int  # tokens in one sample of prompt processing
    batches: tuple[int, ...]
    depths: tuple[int, ...]
    read_seconds: float  # for one sample of bandwidth
    corpus_mb: float  # the most that the measured caches are built from
    corpus_shares: tuple[float, ...] = (1 / 8, 1 / 4, 1 / 2, 1)

    @staticmethod
    def chosen(short: bool) -> "SurveySizes":
        """A short survey is still a real one. Quick mode only shows that everything runs."""
        return sized(_SHORT if short else _FULL, _QUICK)


_FULL = SurveySizes(5, 32, 128, (8, 32, 128, 512), (0, 512, 1024, 2048, 4096), 0.2, 200)
_SHORT = SurveySizes(3, 16, 64, (8, 64, 512), (0, 256, 512, 1024), 0.1, 16, (1 / 4, 1 / 2, 1))
_QUICK = SurveySizes(2, 2, 8, (4, 16), (0, 64), 0.01, 2.1, (1 / 2, 1))


@dataclass(frozen=True)
class PartResult:
    """One part's tables and verdict. With no tables, the verdict says why there are none."""

    verdict: str
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


@dataclass
class Surveyor:
    """Holds what to measure and the findings so far, and runs the model for each part."""

    sizes: SurveySizes
    corpus: CorpusSource = "stdlib"  # opened only by the parts that need text
    chosen_model: Model | None = None
    findings: dict[str, PartResult] = field(default_factory=dict)
    cpu_only: bool = False

    @property
    def gpu_layers(self) -> int | None:
        return 0 if self.cpu_only else None

    @property
    def model(self) -> Model:
        """The model, if it can be run here. The default is fetched only when a part needs it."""
        LlamaSession.version()
        self.chosen_model = self.chosen_model or locate.gguf_model()
        return self.chosen_model

    def session(self, model: Model | None = None, **options: Any) -> LlamaSession:
        """Not yet loaded. It is always llama.cpp's, since the sweeps turn that engine's knobs."""
        options.setdefault("gpu_layers", self.gpu_layers)
        return LlamaSession(model or self.model, **options)

    def table(self, name: str) -> pl.DataFrame:
        """The rows of that name from every part so far; there may be none."""
        frames = [found.tables[name] for found in self.findings.values() if name in found.tables]
        return pl.concat(frames) if frames else pl.DataFrame()

    def room_for(self, prompt: int) -> int:
        """A context in which either that prompt or one sample of generation can be timed."""
        return self.within_context([max(prompt, self.sizes.tokens)])[0]

    def within_context(self, lengths: Sequence[int]) -> list[int]:
        """The lengths after which the model still has room to generate."""
        room = (self.model.context_length or 2**20) - self.sizes.tokens
        kept = [length for length in lengths if length <= room]
        if len(kept) < min(2, len(lengths)):
            raise UnavailableError(f"The context of {self.model.name} is too short.")
        return kept
