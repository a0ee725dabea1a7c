/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's bios by process and by cgroup, in both reports. */
#pragma once

#include "report/json/json.h"
#include "report/text/text_writer.h"

void text_owners(struct text_writer *writer, const struct device_summary *dev);
json_t *json_owners(const struct device_summary *dev);

/* "postgres (812)", as raw bytes. The caller frees it. */
char *owners_process_name(const struct owners_row *row);
