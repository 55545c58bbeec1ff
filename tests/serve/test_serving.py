"""What the drafter learns of a server, on simulated machines whose true costs are known."""

import random

import numpy as np
import pytest

from data.make.adaptive_weights import small_model_answers
from tests.serve.simulated import Rival, SimulatedServer
from workbench.chats.transcript import Transcript
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate

UNFITTED = small_model_answers()[1]
CURVES = {
    "gentle": "1:10,65:100",
    "second token dear": "1:27,2:38,8:49,65:200",
    "cheaper past 8": "1:152,2:161,4:304,8:583,9:380,32:420,65:800",
    "no gain": "1:10,65:650",
}


def machine(name):
    costs = VerifyCurve.of(f"{CURVES[name]} ms").pass_ms[0]
    return lambda tokens, _: costs[min(tokens, len(costs)) - 1]


def words(count, seed):
    return tuple(random.Random(seed).choices(range(30_000), k=count))


def copying(seed, before=()):
    return Transcript((*before, *words(300, seed)), 300, answer=words(300, seed))


@pytest.mark.parametrize("name", CURVES)
def test_learning_the_curve_gains_nearly_what_knowing_it_would(name):
    target = Target(VerifyCurve.of(f"{CURVES[name]} ms"))
    rows = simulate.score(UNFITTED, [Setting.of("adaptive", state="shared")], target)
    knowing = rows["plain_ms"].sum() / rows["predicted_ms"].sum()
    assert SimulatedServer(machine(name), noise=0.1).speedup(UNFITTED) > 0.95 * knowing


def test_drafts_reach_past_the_sizes_that_do_not_pay():
    server = SimulatedServer(machine("cheaper past 8"))
    server.speedup([copying(seed) for seed in range(3)])
    assert np.median(server.passes[-10:]) > 20


def test_dear_short_drafts_do_not_rule_out_long_ones():
    """As measured for SmolLM2 360M on an AMD EPYC with AVX-512."""
    costs = VerifyCurve.of("1:16,2:38,3:49,7:80,8:63,16:95,33:172,65:297 ms").pass_ms[0]
    server, chance = SimulatedServer(lambda tokens, _: costs[tokens - 1]), random.Random(0)
    phrases = [words(2, seed) for seed in range(6)]
    prose = [token for at in range(30) for token in (*chance.choice(phrases), at + 2)]
    server.speedup([Transcript((1,), len(prose), answer=tuple(prose))])
    assert server.speedup([Transcript(words(96, 9), 96, answer=words(96, 9))]) > 2.2


def test_costs_follow_the_depth():
    server = SimulatedServer(lambda tokens, depth: 10 + (tokens - 1) * (11 if depth > 2000 else 1))
    deep, shallow = (
        [copying(seed, before) for seed in range(6)] for before in (words(8000, 9), ())
    )
    server.speedup([one for pair in zip(deep, shallow, strict=True) for one in pair])
    assert server.speedup([copying(7)]) > 5
    assert server.speedup([copying(8, words(8000, 9))]) > 0.98


def test_drafts_that_seemed_too_dear_at_first_are_tried_again():
    server = SimulatedServer(lambda tokens, _: 10 + 12 * (tokens - 1))
    server.speedup([copying(0)])
    server.pass_ms = machine("gentle")
    server.speedup([copying(seed) for seed in range(1, 4)])
    assert server.speedup([copying(4)]) > 4


@pytest.mark.parametrize("name", CURVES)
def test_four_clients_lose_nothing(name):
    assert SimulatedServer(machine(name)).speedup(UNFITTED, together=4) > 0.98


def test_a_model_that_cannot_roll_back_gets_drafts_that_its_snapshots_cover():
    def sizes(**rollback):
        server = SimulatedServer(machine("gentle"), **rollback)
        server.speedup(UNFITTED)
        return np.bincount(server.passes)

    snapshots, neither = sizes(replays=1, snapshots=3), sizes(replays=1)
    assert snapshots[4] > 1.5 * neither[4]


def test_a_draft_models_length_is_set_better_than_any_fixed_one():
    cost, rival = machine("gentle"), Rival(usual=0.7, token_ms=1.2)
    unguessable = [Transcript((1,), 300, answer=words(300, seed)) for seed in range(10)]
    fixed = max(
        (1 - 0.7 ** (length + 1)) / 0.3 * cost(1, 0) / (cost(length + 1, 0) + length * 1.2)
        for length in range(1, 17)
    )
    assert SimulatedServer(cost, rival=rival).speedup(unguessable) > 1.03 * fixed


def test_our_guess_goes_first_only_where_it_is_worth_more():
    server = SimulatedServer(machine("gentle"), rival=Rival(usual=0.8, token_ms=1))
    server.speedup([Transcript((1,), 300, answer=words(300, 0))])
    assert len(server.theirs) > 0.9 * len(server.passes)
    server.speedup([copying(1)])
    assert sum(server.theirs) < 30


def test_a_useless_draft_model_is_soon_left_alone():
    alone = SimulatedServer(machine("gentle")).speedup(UNFITTED)
    server = SimulatedServer(machine("gentle"), rival=Rival(usual=0.02, token_ms=2))
    assert server.speedup(UNFITTED) > 0.93 * alone


def test_one_client_meets_its_earlier_answers_in_any_slot():
    server, answer = SimulatedServer(machine("gentle")), Transcript((1,), 99, answer=words(99, 0))
    assert server.speedup([answer]) < 1.05
    assert server.speedup([answer]) > 3


def test_memory_stops_growing():
    server, sizes = SimulatedServer(machine("gentle")), []
    for start in range(3):
        text = np.random.default_rng(start).integers(30_000, size=(50, 6000)).tolist()
        server.speedup([Transcript(one, 400, answer=one[:400]) for one in text])
        sizes.append(server.bytes)
    assert sizes[-1] <= 1.02 * sizes[0] < 64e6
