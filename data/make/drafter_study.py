"""The recorded run's tables of drafters and of advice: `python -m data.make.drafter_study FOLDER`.

Every drafter makes real pinned runs of the default model on the held-out prompts. Then the default
advice is verified.
"""

import sys
from pathlib import Path

import workbench as wb
from workbench.chats.workloads import HELD_OUT
from workbench.speculation.advisor.candidates import FAMILIES
from workbench.speculation.advisor.ranking import Check, Forecast, with_measurements


def main(folder: Path) -> None:
    found = wb.advise(HELD_OUT, engine="llama-cpp")
    # Each rival gets its best single setting on the very prompts that it is then scored on.
    tuned = [found.drafter(name) for name in FAMILIES]
    stock = [wb.drafter("ngram-cache", draft=length) for length in (3, 8)]
    arms = list({arm.setting.label: arm for arm in (*tuned, *stock)}.values())
    runs = wb.compare_drafters(arms, workloads=HELD_OUT, curve=found.curve, repeats=3).runs
    tried = [arm.setting for arm in (*arms, wb.drafter("ceiling"))]
    forecast = Forecast(found.forecast.requests, tried, found.forecast.target)
    frames = {
        "comparison": runs,
        "comparison_ranking": with_measurements(forecast, Check(runs, forecast)),
        "verify_curve": found.curve.frame(),
        "ranking": wb.advise(engine="llama-cpp", temperature=0, verify=True).ranking,
    }
    wb.save_results(folder, frames, model=wb.model())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
