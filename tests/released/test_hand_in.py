"""The sample was written by `Workshop.hand_in` of 9e11d40."""

from pathlib import Path

import pytest

from workbench import STAGES
from workbench.publish.workshop.hand_ins import Pile
from workbench.publish.workshop.room import attendees


def test_version_1_opens_whole():
    pile = Pile([Path(__file__).with_name("hand_in")])
    [person] = attendees(pile)
    assert not pile.skipped
    assert (person.name, person.in_browser) == ("Sample 1", False)
    assert person.machine.startswith("Intel(R) Xeon(R)") and "stdlib" in person.timing.inputs
    assert person.predicted == {"1": "or not to be or", "2": 30, "3": "nocopy", "5": 1.5}
    assert person.found == {
        "1": "or not to be that",
        "2": pytest.approx(19.8, abs=0.05),
        "3": "nocopy",
    }
    times = [31.22, 8.859, 5.459, 3.572, 3.599, 2.189, 0.2179]
    assert person.timing.us_per_drafted == pytest.approx(
        dict(zip(STAGES, times, strict=True)), rel=1e-3
    )
    assert person.timing.speed_up.value == pytest.approx(14.26, rel=1e-3)
