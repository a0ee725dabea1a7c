# SPDX-License-Identifier: GPL-2.0-or-later
"""What iolat looks up beside the reader: the names of cgroups, and changes to a device."""

import pytest
from checks import gen, run_iolat
from devices import cgroup


@pytest.mark.on("host")
def test_a_slow_search_for_a_cgroups_name_costs_no_event(m):
    """strace delays the look-up until the load has ended. The load is several times what the
    rings hold, so a reader that waited would lose most of it."""
    dev, name = m.loop(), f"iolat-test-{m.dir.name}"
    load = gen(dev, "randread,rate_iops=3000,number_ios=3000")
    (m.dir / "load").write_text(f"echo $$ >{cgroup(m, name)}/cgroup.procs; exec {load}")
    delay = (
        "strace -f --seccomp-bpf -o calls -e trace=open_by_handle_at "
        "-e inject=open_by_handle_at:delay_exit=1200000:when=1"
    )
    done = run_iolat(m, f"--buffer 256k -w r --cgroup /{name} {dev} -- sh load", prefix=delay)
    assert "DELAYED" in (m.dir / "calls").read_text()
    done.near(done[dev]["counts"]["bios"], 3000)
    done.near(m.sh("iolat ios --csv r").count(f"/{name}"), 3000)
