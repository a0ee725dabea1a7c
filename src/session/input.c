/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/input.h"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "capture/matcher.h"
#include "recording/recording.h"
#include "session/relay.h"

#define SET_INFIX ".blktrace."
#define SNIFF_BYTES 16384

void input_free(struct input **input)
{
	if (!*input)
		return;
	for (size_t i = 0; i < (*input)->nr_files; i++)
		source_free((*input)->files[i].src);
	free((*input)->files);
	paths_free(&(*input)->paths);
	free((*input)->device_name);
	free(*input);
	*input = NULL;
}

/* Where ".blktrace.N" begins in a member's name, or NULL. *extension is what follows N. */
static const char *set_suffix(const char *path, const char **extension)
{
	const char *infix = NULL;

	for (const char *at = basename(path); (at = strstr(at, SET_INFIX)); at++)
		infix = at;
	if (!infix)
		return NULL;

	const char *digits = infix + strlen(SET_INFIX);
	const char *rest = digits + strspn(digits, "0123456789");
	bool is_known = !*rest || !strcmp(rest, ".gz") || !strcmp(rest, ".zst");

	*extension = rest;
	return rest > digits && is_known ? infix : NULL;
}

/* A member that is there both compressed and uncompressed is read once. */
static void list_set(const char *base, struct paths *members)
{
	const char *name = basename(base), *last = "";
	AUTO_FREE char *dir = xasprintf("%.*s", (int)(name - base), base);
	struct dirent **entries = NULL;
	int count = scandir(*dir ? dir : ".", &entries, NULL, versionsort);

	for (int i = 0; i < count; i++) {
		const char *entry = entries[i]->d_name, *extension;
		const char *suffix = set_suffix(entry, &extension);

		if (!suffix || (size_t)(suffix - entry) != strlen(name) ||
		    strncmp(entry, name, strlen(name)) != 0)
			continue;

		size_t stem = extension - entry;

		if (!strncmp(entry, last, stem) && (!last[stem] || last[stem] == '.'))
			continue;
		paths_add(members, xasprintf("%s%s", dir, entry));
		last = entry;
	}
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
}

/* The base name of the set that the operand may stand for. */
static char *set_base(const char *operand)
{
	const char *extension, *suffix = set_suffix(operand, &extension);
	size_t len = strlen(operand), ending = strlen(SET_INFIX) - 1;
	struct stat st;

	if (suffix)
		return stat(operand, &st) ? NULL :
					    xasprintf("%.*s", (int)(suffix - operand), operand);
	if (!strcmp(operand, "-") || (!stat(operand, &st) && !S_ISDIR(st.st_mode)))
		return NULL;
	/* Shell completion stops at "NAME.blktrace.", so that stands for the set too. */
	len -= len && operand[len - 1] == '.';
	if (len > ending && !strncmp(operand + len - ending, SET_INFIX, ending))
		len -= ending;
	return xasprintf("%.*s", (int)len, operand);
}

bool input_exists(const char *operand)
{
	CLEANUP(paths_free) struct paths members = { 0 };
	AUTO_FREE char *base = set_base(operand);
	struct stat st;

	if (base)
		list_set(base, &members);
	return members.count || !strcmp(operand, "-") ||
	       (!stat(operand, &st) && (S_ISREG(st.st_mode) || S_ISFIFO(st.st_mode)));
}

static int refuse_archives(struct source *src, struct error *err)
{
	static const struct {
		size_t offset;
		const char *magic, *kind, *tool;
	} archives[] = {
		{ 0, "\3757zXZ", "an xz file", "xz -d" },
		{ 4, "1AY&SY", "a bzip2 file", "bunzip2" },
		{ 0, "\x04\x22\x4d\x18", "an lz4 file", "lz4 -d" },
		{ 0, "PK\3\4", "a zip archive", "unzip" },
		{ 257, "ustar", "a tar archive", "tar xf" },
		{ 0, "PERFILE2", "perf's own file", "perf script --ns -i" },
		{ 0, "\x17\x08\x44tracing", "trace-cmd's own file", "trace-cmd report -t -i" },
	};
	size_t size = source_fill(src, SNIFF_BYTES);

	for (size_t i = 0; i < ARRAY_SIZE(archives); i++) {
		size_t len = strlen(archives[i].magic);

		if (archives[i].offset + len <= size &&
		    !memcmp(src->at + archives[i].offset, archives[i].magic, len))
			return fail(err, EINVAL, "%s is %s; unpack it first, with %s", src->name,
				    archives[i].kind, archives[i].tool);
	}
	return 0;
}

/* Takes over the source. */
static int add_source(struct input *input, struct source *src, bool one_cpu, struct error *err)
{
	bool swapped;
	int version = blk_binary_version(src, &swapped);

	input->files = xreallocarray(input->files, input->nr_files + 1, sizeof(*input->files));

	struct capture_file *file = &input->files[input->nr_files++];

	*file = (struct capture_file){ .src = src, .one_cpu = one_cpu };
	if (src->fault == SOURCE_UNREADABLE)
		return fail(err, src->read_errno, "cannot read %s: %s", src->name,
			    strerror(src->read_errno));
	input->is_recording |= recording_recognise(src);
	if (input->is_recording && input->nr_files > 1)
		return fail(err, EINVAL, "a recording is read alone, not with other files");
	if (input->is_recording || version == BLK_VERSION_1 || version == BLK_VERSION_2)
		return 0;
	if (version >= 0)
		return fail(err, EINVAL, "%s is in blktrace's format %d, and iolat reads %d and %d",
			    src->name, version, BLK_VERSION_1, BLK_VERSION_2);
	file->text = !one_cpu && blk_binary_version_within(src) < 0;
	return refuse_archives(src, err);
}

/* A file that is named twice, even by different paths, is read once. */
static bool is_open_already(const struct input *input, const char *path, const struct stat *st)
{
	for (size_t i = 0; i < input->nr_files; i++) {
		const struct source *src = input->files[i].src;
		struct stat other;

		while (src->inner)
			src = src->inner;
		if (!strcmp(path, input->paths.path[i]) ||
		    (!strcmp(basename(path), basename(input->paths.path[i])) &&
		     !fstat(src->fd, &other) && other.st_dev == st->st_dev &&
		     other.st_ino == st->st_ino))
			return true;
	}
	return false;
}

/*
 * /dev/zero and its like never end, and merely opening some devices has effects. /dev/null is an
 * empty input, and text can be pasted into a terminal.
 */
static bool is_endless_device(const struct stat *st, bool standard)
{
	struct stat null;

	if (!S_ISCHR(st->st_mode))
		return standard && S_ISBLK(st->st_mode);
	return (stat("/dev/null", &null) || st->st_rdev != null.st_rdev) &&
	       !(standard && isatty(STDIN_FILENO));
}

static int add_file(struct input *input, const char *path, bool one_cpu, struct error *err)
{
	bool standard = !strcmp(path, "-");
	const char *name = standard ? "standard input" : path;
	struct stat st = { 0 };
	struct source *src;

	if (standard ? fstat(STDIN_FILENO, &st) : stat(path, &st))
		return fail(err, errno, "cannot read %s: %m", name);
	if (is_endless_device(&st, standard))
		return fail(err, EINVAL, "%s is a device, not a trace", name);
	if (S_ISBLK(st.st_mode))
		return fail(err, EINVAL, "%s is a block device, not a trace; iolat %s traces it",
			    path, path);
	if (is_open_already(input, path, &st))
		return 0;
	if (input->nr_files == INPUT_MAX_FILES)
		return fail(err, E2BIG, "more than %d input files", INPUT_MAX_FILES);
	paths_add(&input->paths, xstrdup(path));

	int ret = source_open(input->paths.path[input->paths.count - 1], &src, err);

	return ret ?: add_source(input, src, one_cpu, err);
}

/* blktrace writes a file for every CPU that is online, even one that stays empty. */
static void note_missing_members(struct input_info *info, const char *base,
				 const struct paths *members)
{
	unsigned long expected = 0;

	for (size_t i = 0; i < members->count; i++) {
		const char *extension, *suffix = set_suffix(members->path[i], &extension);
		unsigned long cpu = suffix ? strtoul(suffix + strlen(SET_INFIX), NULL, 10) : 0;

		if (cpu < expected || cpu > UINT16_MAX)
			continue;
		if (cpu > expected && (!info->missing_files || (!expected && !info->lacks_cpu_0))) {
			snprintf(info->first_missing, sizeof(info->first_missing),
				 "%s" SET_INFIX "%lu", basename(base), expected);
			info->lacks_cpu_0 = !expected;
		}
		info->missing_files += cpu - expected;
		expected = cpu + 1;
	}
}

static int add_operand(struct input *input, const char *operand, struct error *err)
{
	CLEANUP(paths_free) struct paths members = { 0 };
	AUTO_FREE char *base = set_base(operand);
	size_t before = input->nr_files;
	int ret = 0;

	/* The shell names every member of a set, and the first of them has opened them all. */
	for (size_t i = 0; i < input->paths.count; i++)
		if (!strcmp(operand, input->paths.path[i]))
			return 0;
	if (base)
		list_set(base, &members);
	if (!base || !members.count)
		return add_file(input, operand, false, err);
	for (size_t i = 0; i < members.count && !ret; i++)
		ret = add_file(input, members.path[i], members.count > 1, err);
	if (input->nr_files > before)
		note_missing_members(&input->info, base, &members);
	if (input->nr_files > before && !input->nr_sets++)
		input->device_name = xstrdup(basename(base));
	return ret;
}

/* A capture has a file for each device on each CPU. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int input_open(const char *const *operands, size_t count, struct input **out, struct error *err)
{
	struct input *input = *out = xcalloc(1, sizeof(*input));
	int ret = count ? 0 : fail(err, EINVAL, "name a file to read");

	allow_many_files();
	for (size_t i = 0; i < count && !ret; i++)
		ret = add_operand(input, operands[i], err);
	return ret;
}

int input_open_memory(const void *data, size_t size, struct input **out, struct error *err)
{
	struct input *input = *out = xcalloc(1, sizeof(*input));
	struct source *src;
	int ret = source_open_memory("the input", data, size, &src, err);

	return ret ?: add_source(input, src, false, err);
}

int input_set_format(struct input *input, const char *format, struct error *err)
{
	input->text_format = format;
	return format ? blk_text_check_format(format, err) : 0;
}

void input_warn_of_gaps(const struct input_info *input)
{
	if (input->missing_files)
		notice("%s is missing%s%s", input->first_missing,
		       input->missing_files > 1 ? ", with other files" : "",
		       input->lacks_cpu_0 ? "" : ", unless that CPU was offline");
	if (*input->hole)
		notice("%" PRIu64 " events are missing, such as %s", input->skipped, input->hole);
	if (input->lost_events)
		notice("the tracer says that it lost %" PRIu64 " events", input->lost_events);
	else if (input->losses)
		notice("the tracer says that it lost events");
}

#define WHAT_TO_CAPTURE                                                                                \
	"Capture with btrace DEVICE, with ftrace's events/block, or with perf record -a -e 'block:*' " \
	"or trace-cmd record -e block, and save the default text. For the lines of blkparse -f "       \
	"FORMAT, give --input-format FORMAT"

static int fail_with_text(const struct input *input, struct error *err)
{
	const struct capture_file *file = input->files;

	if (input->info.damaged)
		return fail(err, ENODATA, "no events to read: %s%s", input->info.first_fault,
			    input->text_format ? "" : ". " WHAT_TO_CAPTURE);
	while (!file->unread.number && file < &input->files[input->nr_files - 1])
		file++;
	if (!file->unread.number)
		return fail(err, ENODATA, "%s holds no events, only comments and empty lines. %s",
			    file->src->name, WHAT_TO_CAPTURE);
	if (file->unread.in_iolog)
		return fail(err, ENODATA,
			    "%s is a fio iolog, which has no latencies; iolat replay FILE TARGET "
			    "takes one that begins with its \"fio version\" line",
			    file->src->name);
	if (input->text_format)
		return fail(err, ENODATA,
			    "no line of %s fits --input-format; line %" PRIu64 " is \"%s\"",
			    file->src->name, file->unread.number, file->unread.text);
	return fail(
		err, ENODATA,
		"%s is not a recording or a trace of block events that iolat knows; line %" PRIu64
		" is \"%s\". %s",
		file->src->name, file->unread.number, file->unread.text, WHAT_TO_CAPTURE);
}

static int fail_without_events(const struct input *input, struct error *err)
{
	const struct source *first = input->files[0].src;
	const char *others = input->nr_files > 1 ? ", like the other files," : "";
	uint64_t bytes = 0;
	bool binary = false;

	for (size_t i = 0; i < input->nr_files; i++) {
		bytes += input->files[i].src->produced;
		binary |= !input->files[i].text;
	}
	/* The device may have been busy on the CPUs whose files are missing. */
	if (input->info.missing_files && !input->info.damaged)
		return fail(err, ENODATA, "%s%s holds no events, and %s is missing", first->name,
			    others, input->info.first_missing);
	if (!bytes && !input->info.damaged)
		return fail(err, ENODATA, "%s%s is empty", first->name, others);
	if (input->info.damaged && (input->info.cut || !bytes))
		return fail(err, ENODATA, "no events to read: %s", input->info.first_fault);
	if (!binary)
		return fail_with_text(input, err);
	if (!input->info.damaged)
		return fail(err, ENODATA, "%s%s holds no events: the device was idle", first->name,
			    others);
	return fail(err, ENODATA, "%s%s is not a recording or a blktrace file", first->name,
		    others);
}

static uint64_t read_capture(struct input *input, bool payloads, const struct blk_sink *sink)
{
	struct capture_options options = { payloads, input->text_format };

	return capture_read(input->files, input->nr_files, &options, sink, &input->info);
}

int input_read_events(struct input *input, const struct event_sink *sink, struct error *err)
{
	if (input->is_recording)
		return recording_read(input->files[0].src, sink, &input->info, input->needs_ios,
				      err);

	const char *name = input->nr_sets == 1 ? input->device_name : NULL;
	struct relay *relay = relay_new(sink);
	struct event_sink relayed = relay_sink(relay);
	struct matcher *matcher = matcher_new(&relayed, name, &input->info);
	struct blk_sink records = matcher_sink(matcher);

	read_capture(input, false, &records);

	bool any = matcher_finish(matcher);

	matcher_free(matcher);
	relay_free(relay);
	return any ? 0 : fail_without_events(input, err);
}

int input_read_records(struct input *input, const struct blk_sink *sink, struct error *err)
{
	return read_capture(input, true, sink) ? 0 : fail_without_events(input, err);
}
