/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A device's bios by file, and the file of one I/O, in the text and the JSON report. */
#include "report/files.h"

#include "report/json/json.h"
#include "report/text/sections.h"

#define FILES_SHOWN 8
#define NAME_COLUMNS 36

char *files_row_name(const struct owners_row *row)
{
	if (!row->owner.file)
		return xstrdup("(others)");
	return file_label(row->owner.file, row->file);
}

void text_file(struct text_writer *writer, uint64_t id)
{
	if (!id || id == FILE_NO_DATA)
		return;

	AUTO_FREE char *label = file_label(id, summary_file(writer->summary, id));

	if (id & FILE_HAS_INODE)
		writer_phrase(writer, ", ", "in %s", label);
	else
		writer_phrase(writer, " ", "%s", label);
}

static struct short_text bytes_or_dash(uint64_t bytes)
{
	return bytes ? text_bytes(bytes) : (struct short_text){ "-" };
}

static void text_row(struct text_writer *writer, const struct owners_row *row)
{
	AUTO_FREE char *raw = files_row_name(row);
	AUTO_FREE char *name = text_escape(raw);
	AUTO_FREE char *bios = xasprintf("%s%" PRIu64, row->missed_bios ? ">=" : "", row->bios);
	int padding = NAME_COLUMNS;

	for (const char *c = name; *c; c++)
		padding -= (*c & 0xc0) != 0x80;
	/* A long path has a line of its own, and is neither cut nor wrapped, so it can be pasted.
	 */
	if (padding < 0)
		writer_line(writer, "  %s", name);
	writer_line(writer, "  %s%*s %10s %10s %10s %7s %9s %9s", padding < 0 ? "" : name,
		    padding < 0 ? NAME_COLUMNS : padding, "", bios,
		    bytes_or_dash(row->totals.bytes[CLASS_READ]).s,
		    bytes_or_dash(row->totals.bytes[CLASS_WRITE]).s,
		    text_percent(row->wait_share, 1).s, brief_figure(&row->q2c, row->q2c.mean).s,
		    brief_figure(&row->q2c, row->q2c.max).s);
}

/* Says how much of the files' data was written back for nobody who is known. */
static void text_unowned_writeback(struct text_writer *writer, const struct device_summary *dev)
{
	if (!dev->raw->unowned_writeback_bytes)
		return;
	writer_line(writer, "  %s of writeback counts for kernel workers: %s.",
		    text_bytes(dev->raw->unowned_writeback_bytes).s,
		    writer->summary->trace.features & FEATURE_DIRTIERS ?
			    "no process was seen to dirty it" :
			    "this kernel does not say who dirtied it");
}

void text_files(struct text_writer *writer, const struct device_summary *dev)
{
	const struct owners_rows *rows = &dev->owners[OWNERS_BY_FILE];
	struct owners_row rest = { 0 };
	size_t nr_own = 0;
	bool listed_late = false;

	if (!files_tell_something(rows))
		return;
	writer_heading(writer, "%-*s %10s %10s %10s %7s %9s %9s", NAME_COLUMNS + 2, "By file",
		       "bios", "read", "written", "of wait", "mean Q2C", "max");
	for (const struct owners_row *row = rows->row; row < rows->row + rows->count; row++) {
		if (!row->owner.file || ++nr_own > FILES_SHOWN) {
			owners_add_to_rest(&rest, row);
			continue;
		}
		text_row(writer, row);
		listed_late |= row->missed_bios;
	}
	if (rest.bios)
		text_row(writer, &rest);
	if (nr_own > FILES_SHOWN)
		writer_line(writer, "  --json lists %zu of the others.", nr_own - FILES_SHOWN);
	if (listed_late)
		writer_line(
			writer,
			"  A row with >= may have been listed late, and have bios among the others.");
	text_unowned_writeback(writer, dev);
}

bool files_tell_something(const struct owners_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		uint64_t id = rows->row[i].owner.file;

		if (file_kind_of(id) != FILE_RAW && file_kind_of(id) != FILE_UNKNOWN)
			return true;
	}
	return false;
}

static void put_identity(json_t *object, uint64_t id, const struct file *file)
{
	json_put(object, "path", json_name_or_null(file ? file->path : ""));
	json_put(object, "inode",
		 file && file->name.inode ? json_integer(file->name.inode & INT64_MAX) :
					    json_null());
	json_put(object, "kind", json_string(file_kind_names[file_kind_of(id)]));
	json_put(object, "deleted", json_boolean(file && file->name.deleted));
	json_put(object, "seen_by_pid",
		 file && file->name.seen_by ? json_integer(file->name.seen_by) : json_null());
}

json_t *json_file(const struct summary *summary, uint64_t id)
{
	if (!id)
		return json_null();

	json_t *object = json_object();

	put_identity(object, id, summary_file(summary, id));
	return object;
}

void json_put_file_row(json_t *object, const struct owners_row *row)
{
	AUTO_FREE char *label = files_row_name(row);

	put_identity(object, row->owner.file, row->file);
	json_put(object, "label", json_name(label));
	json_put(object, "others", json_boolean(!row->owner.file));
}
