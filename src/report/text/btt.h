/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdio.h>

#include "stats/btt.h"

/* In btt's layout, which scripts read. The stream must have ended. */
void report_btt(const struct btt *btt, FILE *out);
