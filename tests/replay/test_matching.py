# SPDX-License-Identifier: GPL-2.0-or-later
"""Sequences that the kept captures lack, as kernels write them. Event n is at n microseconds."""

from samples import ios, report, story

US = 1000


def disk(*events):
    whole = report("-", stdin=story(*events))
    assert whole["exact"] and all(d["counts"]["unfinished"] == 0 for d in whole["devices"])
    return whole["devices"][0]


def test_a_request_absorbed_with_or_without_a_record():
    before = ["Q W 0 + 8", "G W 0 + 8", "I W 0 + 8", "Q W 16 + 8", "G W 16 + 8", "I W 16 + 8",
              "Q W 8 + 8", "M W 8 + 8"]  # fmt: skip
    for record in (["M W 16 + 8"], []):
        counts = disk(*before, *record, "D W 0 + 24", "C W 0 + 24")["counts"]
        assert [counts[key] for key in ("bios", "requests", "merges")] == [3, 1, 2]
        assert counts["request_merges"] == 1


def test_32_in_flight_to_one_sector_on_two_disks():
    devices = ("8,0", "8,16")
    events = [f"{d}: {a} R 64 + 8" for _ in range(32) for d in devices for a in "QGD"]
    events += [f"{d}: C R 64 + 8" for _ in range(32) for d in devices]
    whole = report("-", stdin=story(*events))
    assert whole["exact"] and whole["input"]["ambiguous"] == 62
    assert [d["in_flight"]["max"] for d in whole["devices"]] == [32, 32]
    d2c = whole["devices"][0]["phases"]["d2c"]
    assert (d2c["count"], d2c["min_ns"], d2c["max_ns"]) == (32, 66 * US, 190 * US)


def test_a_bio_next_to_two_requests_goes_where_the_sizes_say():
    for order in (("0 + 16", "8 + 16"), ("8 + 16", "0 + 16")):
        device = disk("Q W 0 + 16", "G W 0 + 16", "Q W 8 + 8", "G W 8 + 8", "Q W 16 + 8",
                      "M W 16 + 8", *(f"{a} W {r}" for a in "DC" for r in order))  # fmt: skip
        assert device["phases"]["q2c"]["count"] == 3


def test_a_write_with_a_flush_before_and_after_ends_at_its_second_c():
    events = ["Q FWFS 80 + 8", "G FWFS 80 + 8", "D FN", "C FN 0", "D WS 80 + 8", "C WS 80 + 8",
              "D FN", "C FN 18446744073709551615", "C WS 80"]  # fmt: skip
    device = disk(*events)
    assert (device["counts"]["requests"], device["counts"]["flushes"]) == (1, 2)
    assert device["phases"]["q2c"]["max_ns"] == 8 * US
    assert disk(*events[2:])["counts"]["requests"] == 1


def test_native_fua_ends_at_its_first_c():
    device = disk(*(f"{action} WFS 80 + 8" for action in "QGDC"))
    assert device["phases"]["q2c"]["max_ns"] == 3 * US


def test_a_medium_error_is_one_request():
    device = disk("Q R 80 + 16", "G R 80 + 16", "D R 80 + 16", "C N 80", "C R 80 + 8",
                  "C R 88 + 8 [65475]")  # fmt: skip
    assert device["counts"]["requests"] == 1
    assert [(e["name"], e["count"]) for e in device["errors"]] == [("ENODATA", 1)]


def test_scsi_commands_stay_out_of_reads():
    device = disk("Q R 0 + 8", "G R 0 + 8", "D R 0 + 8", "G N", "I R 36 (12 00 ..)",
                  "D R 36 (12 00 ..)", "D N 0", "C R (12 00 ..)", "C N", "C R 0 + 8")  # fmt: skip
    assert (device["counts"]["requests"], device["counts"]["passthrough"]) == (1, 2)
    assert device["ops"]["read"]["phases"]["d2c"]["min_ns"] == 7 * US


def test_discards_merge_without_a_record():
    device = disk("Q D 0 + 8", "G D 0 + 8", "Q D 800 + 16", "D D 0 + 24", "C D 0 + 24")
    assert (device["counts"]["bios"], device["counts"]["discard_merges"]) == (2, 1)


def test_an_old_kernel_queues_the_rest_of_a_split_again():
    device = disk("Q R 0 + 16", "X R 0 / 8", "Q R 8 + 8", "G R 0 + 8", "G R 8 + 8", "D R 0 + 8",
                  "D R 8 + 8", "C R 8 + 8", "C R 0 + 8")  # fmt: skip
    assert (device["counts"]["bios"], device["counts"]["pieces_out_of_order"]) == (1, 1)


def test_a_split_beyond_two_terabytes():
    start = 2**32 - 8
    device = disk(f"Q R {start} + 16", f"X R {start} / 0",
                  *(f"{a} R {s} + 8" for s in (start, start + 8) for a in "GDC"))  # fmt: skip
    assert (device["counts"]["splits"], device["phases"]["q2c"]["count"]) == (1, 1)


def test_a_bio_that_joins_a_request_from_before_the_trace():
    device = disk("Q W 16 + 8", "M W 16 + 8", "D W 0 + 24", "C W 0 + 24")
    assert (device["counts"]["began_before"], device["phases"]["q2c"]["max_ns"]) == (1, 3 * US)


def test_device_mapper_above_a_partition():
    events = story("253,0: Q W 64 + 8", "8,2: A W 2112 + 8 <- (253,0) 64",
                   "A W 4160 + 8 <- (8,2) 2112", *(f"{a} W 4160 + 8" for a in "QGDC"),
                   "253,0: C W 64 + 8")  # fmt: skip
    upper, lower = report("-", stdin=events)["devices"]
    assert upper["bio_based"] and not lower["bio_based"]
    assert upper["layer"] == {"lower": ["dev8-0"], "method": "inferred", "mean_ns": 4 * US}
    assert [io["q2c_ns"] for io in ios("-", stdin=events)] == [3 * US, 7 * US]


def test_a_request_that_hangs_is_listed():
    events = story(*(f"{a} W 8 + 8" for a in "QGD"), *(f"{a} R 8 + 8" for a in "QGDC"))
    assert [(io["op"], io["state"]) for io in ios("-", stdin=events)] == [
        ("read", "whole"),
        ("write", "unfinished"),
    ]


def test_blkparse_1_3_widens_the_completions_of_a_split_bio():
    issued = ["Q R 0 + 24", "X R 0 / 8", "G R 0 + 8", "D R 0 + 8", "X R 8 / 16", "G R 8 + 8",
              "D R 8 + 8", "G R 16 + 8", "D R 16 + 8"]  # fmt: skip
    for order in ((0, 8, 16), (16, 0, 8)):
        widened = disk(*issued, *(f"C R 0 + {start + 8}" for start in order))
        assert widened == disk(*issued, *(f"C R {start} + 8" for start in order))
        assert widened["phases"]["d2c"]["count"] == 3


def test_blkparse_1_3_gives_a_message_its_cgroup():
    message = b"8,0    0        0     0.000000000   173 4711,0  m   N bfq [bfq_limit_depth] 24\n"
    whole = report("-", stdin=message + story("Q R 0 + 8", "G R 0 + 8", "D R 0 + 8", "C R 0 + 8"))
    assert whole["exact"] and whole["devices"][0]["counts"]["requests"] == 1
