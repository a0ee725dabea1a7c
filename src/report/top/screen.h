/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Draws the board, and reads the keys. */
#pragma once

#include "report/top/board.h"

/* What the keys choose. Starts zeroed. */
struct view {
	size_t device;
	enum heat_phase phase;
	bool paused, quit;
};

/* Does not wait. Returns whether the screen must be drawn again. */
bool screen_read_keys(struct view *view, const struct board *board);
void screen_draw(const struct view *view, const struct board *board);
