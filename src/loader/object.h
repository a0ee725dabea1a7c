/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF object. It is kept compressed in the program, where it would take six times the room. */
#pragma once

#include <stddef.h>

/* The result lasts. Two threads must not make the first call at once. */
const void *object_bytes(size_t *size);
