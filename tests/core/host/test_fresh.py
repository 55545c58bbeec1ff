import os
import sys

import psutil
import pytest

from workbench.core.errors import InputError
from workbench.core.host.fresh import CrashError, in_fresh_process, peak_bytes, run_program
from workbench.core.progress import reporting_to
from workbench.core.store import user_path


def test_the_peak_is_the_childs_own():
    ballast = b"x" * 300_000_000
    assert 1e6 < in_fresh_process("Peak", peak_bytes) < len(ballast) < peak_bytes()


def test_our_errors_come_back_as_they_were():
    with pytest.raises(InputError, match="Expected the name of a file"):
        in_fresh_process("Path", user_path, "")


def test_a_crash_is_an_error_here():
    with pytest.raises(CrashError, match=r"Dying failed: Abort"):
        in_fresh_process("Dying", os.abort)


def test_stopping_ends_the_program():
    def stop(*_):
        raise KeyboardInterrupt

    before = psutil.Process().children()
    with reporting_to(stop), pytest.raises(KeyboardInterrupt):
        run_program("Sleeping", [sys.executable, "-c", "import time; time.sleep(600)"])
    assert psutil.Process().children() == before
