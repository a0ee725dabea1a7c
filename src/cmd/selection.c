/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options that choose I/O: --since, --op, --pid, --cgroup, --file and the like. */
#include <ctype.h>

#include "cmd/options.h"
#include "loader/mount_table.h"
#include "os/cgroup.h"
#include "util/text.h"

static void describe(struct filter_spec *spec, const char *option, const char *value)
{
	size_t len = strlen(spec->text);
	size_t room = sizeof(spec->text) - len;

	if ((size_t)snprintf(spec->text + len, room, "%s--%s %s", len ? " " : "", option, value) >=
	    room)
		memcpy(spec->text + sizeof(spec->text) - sizeof("..."), "...", sizeof("..."));
}

static int take_time(struct filter_spec *spec, const char *option, const char *text, uint64_t *ns,
		     struct error *err)
{
	if (!text)
		return 0;
	if (!parse_duration(text, NS_PER_S, ns))
		return fail(err, EINVAL, "--%s: '%s' is not a time, such as 2.5s or 500ms", option,
			    text);
	describe(spec, option, text);
	return 0;
}

/* No trace lasts this long, so a larger bare number was meant as seconds since 1970. */
#define MAX_BARE_NS (1000000000 * NS_PER_S)

/* One end of the window: a time into the trace, or a time of the wall clock. */
static int take_edge(struct filter_spec *spec, const char *option, const char *text, uint64_t *ns,
		     struct wall_time *wall, struct error *err)
{
	struct error why;

	if (!text)
		return 0;
	if (!parse_duration(text, NS_PER_S, ns) && wall_time_parse(text, wall, &why))
		return fail(err, EINVAL, "--%s: %s", option, why.text);
	if (*ns >= MAX_BARE_NS && isdigit((unsigned char)text[strlen(text) - 1]))
		return fail(
			err, EINVAL,
			"--%s: '%s' is ambiguous; write @%s for seconds since 1970, or %ss for a time into the trace",
			option, text, text, text);
	describe(spec, option, text);
	return 0;
}

static int take_op(struct filter_spec *spec, const char *name, struct error *err)
{
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		if (!strcmp(name, class_names[op_class])) {
			spec->classes |= BIT(op_class);
			return 0;
		}
	}
	return fail(err, EINVAL, "--op is read, write, discard, flush or other, not '%s'", name);
}

static int take_pid(struct filter_spec *spec, const char *text, struct error *err)
{
	char *end;
	unsigned long long pid = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || pid > UINT32_MAX)
		return fail(err, EINVAL, "--pid: '%s' is not a process or thread id", text);
	if (spec->nr_pids == FILTER_MAX_VALUES)
		return fail(err, EINVAL, "--pid takes at most %d ids", FILTER_MAX_VALUES);
	spec->pids[spec->nr_pids++] = pid;
	return 0;
}

static int take_lists(struct filter_spec *spec, const char *option, const struct words *lists,
		      int (*take)(struct filter_spec *, const char *, struct error *),
		      struct error *err)
{
	int ret = 0;

	for (size_t i = 0; i < lists->count && !ret; i++) {
		AUTO_FREE char *copy = xstrdup(lists->word[i]);

		describe(spec, option, copy);
		for (char *rest = copy; rest && !ret;)
			ret = take(spec, strsep(&rest, ","), err);
	}
	return ret;
}

static int take_times(const struct options *options, struct filter_spec *spec, struct error *err)
{
	const char *slow = options->slower_than;
	int ret = take_edge(spec, "since", options->since, &spec->since_ns, &spec->since_wall, err);

	ret = ret   ?:
		      take_edge(spec, "until", options->until, &spec->until_ns, &spec->until_wall,
				err);
	ret = ret ?: take_time(spec, "slower-than", slow, &spec->slower_than_ns, err);
	if (ret)
		return ret;
	if (options->until && !spec->until_wall.text && spec->until_ns <= spec->since_ns)
		return fail(err, EINVAL, "--until must be later than %s",
			    options->since ? "--since" : "the start");
	/* Other tools read a bare number here as milliseconds or microseconds. */
	if (spec->slower_than_ns && !isalpha((unsigned char)slow[strlen(slow) - 1]))
		return fail(err, EINVAL, "--slower-than needs a unit: %sus, %sms or %ss", slow,
			    slow, slow);
	return 0;
}

/* Returns the path without the mount point, if it has one, and without slashes at either end. */
static struct filter_path cgroup_below_root(const char *path)
{
	static const char *const mounts[] = {
		"/sys/fs/cgroup/blkio",
		"/sys/fs/cgroup/unified",
		"/sys/fs/cgroup",
	};

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		size_t len = strlen(mounts[i]);

		if (!strncmp(path, mounts[i], len) && (!path[len] || path[len] == '/')) {
			path += len;
			break;
		}
	}
	path += strspn(path, "/");

	size_t len = strlen(path);

	while (len && path[len - 1] == '/')
		len--;
	return (struct filter_path){ path, len };
}

static int take_cgroups(const struct words *paths, struct filter_spec *spec, struct error *err)
{
	if (paths->count > FILTER_MAX_VALUES)
		return fail(err, EINVAL, "--cgroup takes at most %d paths", FILTER_MAX_VALUES);
	for (size_t i = 0; i < paths->count; i++) {
		if (!*paths->word[i])
			return fail(err, EINVAL, "--cgroup needs a path, such as /system.slice");
		spec->cgroups[spec->nr_cgroups++] = cgroup_below_root(paths->word[i]);
		describe(spec, "cgroup", paths->word[i]);
	}
	return 0;
}

void selection_warn_of_cgroups(const struct filter_spec *spec)
{
	for (const struct filter_path *top = spec->cgroups; top < spec->cgroups + spec->nr_cgroups;
	     top++) {
		AUTO_FREE char *path = xasprintf("%.*s", (int)top->len, top->bytes);
		AUTO_FREE char *why = cgroup_explain_no_controller(path);

		if (why)
			notice("%s", why);
	}
}

/* Makes a path absolute, and removes its ".", ".." and spare slashes. The root becomes empty. */
static char *tidy_path(const char *typed)
{
	AUTO_FREE char *folder = *typed == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *whole = xasprintf("%s/%s", folder ?: "", typed);
	char *path = xcalloc(strlen(whole) + 2, 1), *end = path, *rest = whole;

	for (const char *name; (name = strsep(&rest, "/"));) {
		if (!strcmp(name, ".."))
			*(end = strrchr(path, '/') ?: path) = '\0';
		else if (*name && strcmp(name, ".") != 0)
			end = stpcpy(stpcpy(end, "/"), name);
	}
	return path;
}

/* Follows the symbolic links in as much of a tidy path as exists. */
static char *resolve_path(const char *path)
{
	for (const char *cut = path + strlen(path); cut > path;
	     cut = memrchr(path, '/', cut - path)) {
		AUTO_FREE char *start = xasprintf("%.*s", (int)(cut - path), path);
		AUTO_FREE char *real = realpath(start, NULL);

		if (real)
			return xasprintf("%s%s", strcmp(real, "/") ? real : "", cut);
	}
	return xstrdup(path);
}

/* A recording may be another machine's, so the path counts as typed too. */
static void add_file_paths(struct paths *paths, const char *tidy)
{
	CLEANUP(mount_table_free) struct mount_table mounts;

	mount_table_open(&mounts);

	char *real = resolve_path(tidy);
	CLEANUP(paths_free) struct paths others = mount_table_other_paths(&mounts, real);

	paths_add(paths, xstrdup(tidy));
	paths_add(paths, real);
	for (size_t i = 0; i < others.count; i++)
		paths_add(paths, xstrdup(others.path[i]));
}

int selection_resolve_files(struct options *options, struct error *err)
{
	struct words *files = &options->files;

	if (files->count && (options->block_only || options->no_paths))
		return fail(err, EINVAL, "--file needs the paths that --%s leaves out",
			    options->no_paths ? "no-paths" : "block-only");
	for (size_t i = 0; i < files->count; i++) {
		if (!*files->word[i])
			return fail(err, EINVAL, "--file needs the path of a file or a folder");

		char *tidy = tidy_path(files->word[i]);

		free((char *)files->word[i]);
		files->word[i] = tidy;
		add_file_paths(&options->file_paths, tidy);
	}
	return 0;
}

int selection_parse(const struct options *options, struct filter_spec *spec, struct error *err)
{
	*spec = (struct filter_spec){ 0 };
	if (options->comms.count > FILTER_MAX_VALUES)
		return fail(err, EINVAL, "--comm takes at most %d names", FILTER_MAX_VALUES);
	for (size_t i = 0; i < options->comms.count; i++) {
		spec->comms[spec->nr_comms++] = options->comms.word[i];
		describe(spec, "comm", options->comms.word[i]);
	}
	spec->files = (const char *const *)options->file_paths.path;
	spec->nr_files = options->file_paths.count;
	for (size_t i = 0; i < options->files.count; i++)
		describe(spec, "file", *options->files.word[i] ? options->files.word[i] : "/");

	int ret = take_lists(spec, "op", &options->ops, take_op, err);

	ret = ret ?: take_lists(spec, "pid", &options->pids, take_pid, err);
	ret = ret ?: take_cgroups(&options->cgroups, spec, err);
	return ret ?: take_times(options, spec, err);
}
