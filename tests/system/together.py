# SPDX-License-Identifier: GPL-2.0-or-later
"""Lets tests share one run of iolat in a guest, where it takes two seconds to start.

    @together
    def test_something(m):
        dev = m.loop()
        done = yield Load(dev, f"dd if={dev} ...")    # as done = trace(m, dev, f"dd if={dev} ...")

In a guest, such tests of one file first make their devices. Then their scripts run in turn under
one trace, and each test goes on with the report of its own devices. Here, each runs alone.
"""

import functools
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from checks import Trace, trace

OUTCOME = pytest.StashKey[Exception | None]()


@dataclass
class Load:
    targets: str
    script: str
    watch: list[str] | None = None

    @property
    def watched(self):
        return self.targets.split() if self.watch is None else self.watch


def together(test):
    @functools.wraps(test)
    def hidden_generator(**arguments):  # pytest refuses a test that it sees yield
        return test(**arguments)

    return pytest.mark.together(hidden_generator)


def own_part(done: Trace, load: Load) -> Trace:
    """The load's targets, and the devices that iolat says are below them."""
    names = [Path(target).name for target in load.targets.split()]
    for name in names:
        names += (done[name].get("layer") or {}).get("lower", [])
    devices = [device for device in done.report["devices"] if device["name"] in names]
    return replace(done, report=done.report | {"devices": devices})


def run_all(items, m):
    """Leaves each item's outcome in its stash."""
    waiting = []
    with ExitStack() as undo:
        for item in items:
            own = undo.enter_context(m.sibling())
            arguments = {k: v for k, v in item.callspec.params.items() if k != "site"}
            steps = item.obj(m=own, **arguments)
            try:
                waiting.append((item, own.dir, steps, next(steps)))
            except Exception as error:
                item.stash[OUTCOME] = error
        if not waiting:
            return

        loads = [load for *_, load in waiting]
        scripts = [
            f"(cd {folder}; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{load.script}\n)"
            for _, folder, _, load in waiting
        ]
        done = trace(
            m,
            " ".join(load.targets for load in loads),
            "\n".join(scripts),
            [dev for load in loads for dev in load.watched],
        )
        parts = [own_part(done, load) for load in loads]
        assert sum(len(part.report["devices"]) for part in parts) == len(done.report["devices"])

        for (item, _, steps, _), part in zip(waiting, parts, strict=True):
            try:
                steps.send(part)
                raise AssertionError("a test may yield only once")
            except StopIteration:
                item.stash[OUTCOME] = None
            except Exception as error:
                item.stash[OUTCOME] = error


def run(item):
    """Runs the test, and with it those that can share its trace."""
    m = item.funcargs["m"]
    if OUTCOME not in item.stash:
        items = [
            other
            for other in item.session.items
            if other.get_closest_marker("together")
            and (other.path, other.callspec.params["site"]) == (item.path, m.name)
            and (other is item or m.name != "host")
            and OUTCOME not in other.stash
        ]
        try:
            run_all(items, m)
        except Exception as error:
            for other in items:
                other.stash[OUTCOME] = error
    if outcome := item.stash[OUTCOME]:
        raise outcome
