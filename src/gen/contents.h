/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a device holds, by the signatures that libblkid knows. */
#pragma once

#include "gen/plan/target.h"

/* Sets the `contents` of each. */
void contents_probe(struct target *const *devices, size_t count);
