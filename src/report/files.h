/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files, as the text report, the JSON report and `top` show them. */
#pragma once

#include <jansson.h>

#include "report/text/text_writer.h"

/* Not yet escaped. The caller frees it. */
char *files_row_name(const struct owners_row *row);

/* False for a device that was only used raw, and for a trace without files. */
bool files_tell_something(const struct owners_rows *rows);

void text_files(struct text_writer *writer, const struct device_summary *dev);

/* Adds "of /data/big" or "(journal)" to the sentence about an I/O, if that is known. */
void text_file(struct text_writer *writer, uint64_t id);

/* {path, inode, kind, ...}, or null for the id 0. */
json_t *json_file(const struct summary *summary, uint64_t id);
void json_put_file_row(json_t *object, const struct owners_row *row);
