"""Curves and answers that the releases stored still open, and are still found."""

import json
from pathlib import Path

import pytest

from tests.models.opaque import Opaque
from workbench.core import store
from workbench.core.errors import InputError
from workbench.core.host import conditions
from workbench.core.provenance import Provenance
from workbench.models import measure_curve
from workbench.models.answers import answer_key
from workbench.models.curve import VerifyCurve
from workbench.models.model import Model
from workbench.models.sampling import GREEDY, Sampling

SAMPLES = Path(__file__).with_name("verify_curve")
# Each key below was worked out by a released version, for the session that `session_in` makes.
CURVE_KEYS = {
    1: "54601e8eea68a26b930ddc16c3fb8dc879c7d312cfcb258a7662ce0bd2f778e4",
    2: "22abbe13c8861fafcc18922c698dac9098554687e3c50327fbf9ee010ffd5ed2",
}
BY_ADVISE = "4a569b52728df83f420fd44c528097a0a21ed29590165b12a67c1913a1770034"
BY_COMPARE_DRAFTERS = "8a4ca92218e9c1bd17b792f0d37a8a57d9261591925acb0f8ea6493cc79f832d"
SAMPLED = "5bb20c398c7c238108203cad7a2bca08626b7a25009430019869f89f56b256a2"
IN_MLX = "91b5a28c32360ef791761309bc3ad3dbcd37de95ceb595241aa88d5e4d41ba06"
IN_SERVER = "d8aa103cf19b33c29202feafbaadaa80ca050dc5819c2267084337ef4befc740"

pytestmark = pytest.mark.usefixtures("empty_cache")


def sample(version):
    return (SAMPLES / f"version_{version}.json").read_text()


def session_in(engine_name, version="1"):
    class Released(Opaque):
        name, engine = engine_name, f"llama-cpp-python {version}"

    model = Model("fake", {}, 0)
    model.content_hash = "h"
    return Released(model, threads=1)


@pytest.mark.parametrize(
    ("version", "device", "engine"), [(1, None, None), (2, "CPU", "llama-server commit 3c585b3")]
)
def test_a_curve_opens_whole(version, device, engine):
    curve, old = VerifyCurve.from_json(sample(version)), json.loads(sample(version))
    assert curve.provenance == Provenance("measured", device=device, engine=engine)
    new = json.loads(curve.to_json())
    numbers = old.keys() - {"curve", "source", "device", "engine"}
    assert {key: new[key] for key in numbers} == {key: old[key] for key in numbers}
    assert new["curve"] == 3 and VerifyCurve.from_json(curve.to_json()) == curve


def test_a_later_version_is_refused():
    with pytest.raises(InputError, match="version 4; upgrade"):
        VerifyCurve.from_json('{"curve": 4}')


@pytest.mark.filterwarnings("ignore::workbench.core.errors.WorkbenchWarning")
@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_curve_serves_until_the_engine_changes(version, monkeypatch):
    monkeypatch.delenv("WORKBENCH_QUICK", raising=False)
    monkeypatch.setattr(measure_curve, "machine", lambda: {"label": "desk"})
    monkeypatch.setattr(conditions, "power", lambda: ("mains", "normal"))
    store.stored(
        "curves", CURVE_KEYS[version], ".json", lambda path: path.write_text(sample(version))
    )
    session, upgraded = session_in("llama-cpp"), session_in("llama-cpp", version="2")
    assert measure_curve.stored_curve(session) == VerifyCurve.from_json(sample(version))
    measure_curve.stored_curve(upgraded)
    assert (session.loads, upgraded.loads) == (0, 1)


@pytest.mark.parametrize(
    ("engine", "sampling", "key"),
    [
        ("llama-cpp", GREEDY, BY_ADVISE),
        ("llama-cpp", GREEDY, BY_COMPARE_DRAFTERS),
        ("llama-cpp", Sampling(seed=3), SAMPLED),
        ("mlx", GREEDY, IN_MLX),
        ("llama-server", Sampling(), IN_SERVER),
    ],
)
def test_a_stored_answer_is_found(engine, sampling, key):
    store.stored("transcripts", key, ".jsonl", lambda path: path.write_text("{}"))
    assert answer_key(session_in(engine), [1, 2, 3], 8, sampling) == key
