/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The data that writes carry. */
#pragma once

#include "gen/config/options.h"

void buffer_randomize(void *buffer, size_t bytes, uint64_t *random);

/* Random, zeros, a pattern or partly compressible, as the job asks. */
void buffer_fill(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random);

/* Readies a filled buffer for its next write. */
void buffer_refresh(const struct job_options *job, uint8_t *buffer, size_t bytes, uint64_t *random);
