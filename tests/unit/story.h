/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Short event stories, played through the whole analysis. */
#pragma once

#include "session/analysis.h"
#include "summary/summary.h"
#include "unit.h"

/* The devices of every story. Its window opens at time 1. */
enum {
	DISK,
	OTHER_DISK,
	STACK, /* bio-based, on both */
	NR_STORY_DEVICES
};

struct story {
	struct analysis analysis;
	struct summary *summary;
};

int story_set_up(void **state);
int story_tear_down(void **state);
#define STORY(name) cmocka_unit_test_setup_teardown(name, story_set_up, story_tear_down)

/* Tells an event. One that lists bios, and is given only .bio, lists that one. */
void story_tell(void **state, struct event ev);
#define TELL(time, name, ...)                                                                      \
	story_tell(state, (struct event){ .time_ns = (time), .type = EV_##name, __VA_ARGS__ })

/* Ends the stream. */
const struct summary *story_end(void **state, uint64_t time_ns);
