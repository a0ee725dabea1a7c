/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's run over time, as docs/html.md lays it out. */
#pragma once

#include "model/counts.h"
#include "report/json/json.h"

/* JSON's null for a device that did nothing. */
json_t *json_series(const struct series *series);
