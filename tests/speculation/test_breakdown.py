import pytest

from tests.speculation.fakes import GENTLE
from workbench.chats.transcript import Span, Transcript
from workbench.core.errors import InputError
from workbench.plot.breakdown_figures import breakdown as figure_of
from workbench.speculation.advisor.breakdown import GROUPS, breakdown
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting

SPANS = Span("prose", 0, 3), Span("code", 3, 9)
# `sevens` takes 4 steps on the first, 1 on the second and 4 on the third.
LOG = [
    Transcript((1,), 99, frozenset(), (0, 1, 2, 7, 7, 3, 7, 7, 4), "chat", "a", 1, spans=SPANS),
    Transcript((1,), 99, frozenset(), (0, 7, 5), "chat", "a", 2),
    Transcript((1,), 99, frozenset(), (0, 1, 2, 3, 4), "<b>qa", "b", 1),
]


def sevens(history, most):
    return [7, 7]


def rows(by, *drafters):
    return breakdown(LOG, [*map(Setting.of, drafters or [sevens])], Target(GENTLE), by)


def test_mean_accepted_tokens_count_the_models_own_and_pool_the_steps():
    found = rows("workload")
    assert found["workload", "mean_accepted_tokens", "conversations"].rows() == [
        ("chat", 10 / 5, 1),
        ("<b>qa", 1, 1),
        ("overall", 14 / 9, 2),
    ]
    assert found["predicted_low"].to_list()[:2] == [None, None]
    overall = found.row(-1, named=True)
    assert 1 <= overall["mean_accepted_low"] < 14 / 9 < overall["mean_accepted_high"]
    assert overall["predicted_speedup"] == pytest.approx(140 / (9 * 12), 0.02)
    assert overall["predicted_mean_speedup"] == pytest.approx((100 / 60 + 40 / 48) / 2, 0.02)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("request", [("chat", "a", 1, 8, 4), ("chat", "a", 2, 2, 1), ("<b>qa", "b", 1, 4, 4)]),
        ("conversation", [("chat", "a", 10, 5), ("<b>qa", "b", 4, 4)]),
        ("turn", [(1, 12, 8), (2, 2, 1)]),
        ("kind", [("prose", 2, 2), ("code", 6, 2), ("unmarked", 6, 5)]),
    ],
)
def test_tokens_and_steps_fall_into_their_groups(by, expected):
    assert rows(by)[*GROUPS[by], "tokens", "steps"].rows() == expected


def test_acceptance_by_position():
    found = rows("position", "none", sevens)
    assert found["position", "drafted", "reached", "accepted"].rows() == [
        (1, 9, 9, 3),
        (2, 9, 3, 2),
    ]
    assert found["acceptance"].to_list() == pytest.approx([3 / 9, 2 / 9])
    assert found["acceptance_if_reached"].to_list() == pytest.approx([3 / 9, 2 / 3])


@pytest.mark.parametrize("by", GROUPS)
def test_every_breakdown_can_be_drawn(by):
    figure = figure_of(rows(by, sevens, "ngram-mod", "ceiling"))
    assert {"sevens", "ceiling"} <= {trace.name for trace in figure.data}
    assert "ceiling" not in figure.layout.title.text
    assert "<b>" not in figure.to_json().replace("\\u003c", "<").replace("\\u003e", ">")


def test_an_unknown_group_is_refused():
    with pytest.raises(InputError, match="choose from request, conversation"):
        rows("task")
