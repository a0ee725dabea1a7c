# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs each test on the machines that its `on` mark names; on this one if it has none."""

import os

import pytest
import together
import witness
from guest import SETUPS, Guest
from machine import Machine, run_here

GUESTS = ("5.10", "6.1", "6.12")
# Two names in an `on` mark stand for all of those with --every-kernel, and otherwise for these.
# "any guest" marks a test of something that the kernels do alike.
USUAL_GUESTS = {"guests": ("5.10", "6.12"), "any guest": ("6.1",)}
# The only reasons for which a test may skip in CI.
EXPECTED_SKIPS = ("../shared is absent",)


def pytest_addoption(parser):
    parser.addoption("--machines", default="host", help=f"of host,{','.join(SETUPS)}")
    parser.addoption("--every-kernel", action="store_true", help="see USUAL_GUESTS")


def pytest_generate_tests(metafunc):
    if "site" in metafunc.fixturenames:
        metafunc.parametrize("site", ("host", *SETUPS), indirect=True, scope="session")


def site_of(item):
    return item.callspec.params.get("site", "host") if hasattr(item, "callspec") else "host"


def pytest_collection_modifyitems(config, items):
    machines = config.getoption("machines").split(",")
    every_kernel = config.getoption("every_kernel")
    groups = dict.fromkeys(USUAL_GUESTS, GUESTS) if every_kernel else USUAL_GUESTS

    def wanted(item):
        mark = item.get_closest_marker("on")
        names = mark.args if mark else ("host",)
        site = site_of(item)
        return site in machines and any(site in groups.get(name, (name,)) for name in names)

    items[:] = filter(wanted, items)


@pytest.hookimpl(trylast=True)
def pytest_collection_finish(session):
    def place(item):
        mark = item.get_closest_marker("order")
        return site_of(item), mark.args[0] if mark else 0  # one boot for each kernel

    session.items.sort(key=place)


def pytest_pyfunc_call(pyfuncitem):
    if not pyfuncitem.get_closest_marker("together"):
        return None
    together.run(pyfuncitem)
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    expected = any(reason in str(report.longrepr) for reason in EXPECTED_SKIPS)
    if report.skipped and os.environ.get("CI") and not expected:
        report.outcome, report.longrepr = "failed", f"unexpected skip: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    if request.param == "host":
        if os.geteuid():
            pytest.skip("needs root")
        with witness.on_host() as watching:
            yield "host", folder, run_here, watching
    else:
        with Guest(request.param, folder) as guest:
            yield request.param, folder, guest.run, witness.in_guest(guest.run)


@pytest.fixture
def m(site, request):
    with Machine(*site, lossy=bool(request.node.get_closest_marker("lossy"))) as machine:
        yield machine
