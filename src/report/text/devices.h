/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A text report of many devices has a table of them, and the details of only a few. */
#pragma once

#include "diagnose/diagnose.h"
#include "report/text/text_writer.h"

/* With no more devices than this that had I/O, each has its details, and there is no table. */
#define TEXT_FEW_DEVICES 16

/*
 * If there are many devices, writes the table, and returns the value for writer->detailed, which
 * the caller frees. Otherwise it returns NULL.
 */
bool *text_device_table(struct text_writer *writer, const struct diagnosis *diagnosis);
