/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --prom: keeps a file of metrics up to date. */
#include <fcntl.h>
#include <sys/stat.h>

#include "os/thread.h"
#include "session/outputs.h"

#define WRITE_EVERY_NS (5 * NS_PER_S)
#define FILE_MODE 0644 /* the collector runs as another user */

struct metrics {
	const char *path;
	uint64_t every_ns, next_ns;
	const struct stats *stats;
	struct work_queue *queue;
	/* The result of the last update, as a negative errno. It belongs to the queue's thread. */
	int result;
};

struct update {
	struct summary *summary;
	bool is_last;
};

/* The collector reads only names that end in .prom. The caller frees *name. */
static int open_temporary(const char *path, char **name)
{
	*name = xasprintf("%s.XXXXXX", path);

	int fd = mkostemp(*name, O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int replace_file(const char *path, const char *text, size_t size)
{
	AUTO_FREE char *temporary = NULL;
	int fd = open_temporary(path, &temporary);

	if (fd < 0)
		return fd;

	int ret = write_all(fd, text, size);

	fchmod(fd, FILE_MODE);
	if (close(fd) && !ret)
		ret = -errno;
	if (!ret && rename(temporary, path))
		ret = -errno;
	if (ret)
		unlink(temporary);
	return ret;
}

/* A full disk may have room again later, so a failure is reported once and the run goes on. */
static void write_update(void *ctx, void *item)
{
	struct metrics *metrics = ctx;
	AUTO_FREE struct update *update = item;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = xmemstream(&text, &size);

	summary_finish(update->summary);
	report_write(REPORT_PROM, update->summary, out, false);
	summary_free(update->summary);
	fclose(out);

	int ret = replace_file(metrics->path, text, size);

	if (ret && ret != metrics->result && !update->is_last)
		notice("cannot write %s: %s; trying again", metrics->path, strerror(-ret));
	metrics->result = ret;
}

int metrics_check(const struct output_options *options, struct error *err)
{
	const char *path = options->metrics;
	struct stat st;

	if (!path)
		return 0;
	if (output_is_standard(path) || (!lstat(path, &st) && !S_ISREG(st.st_mode)))
		return fail(err, EINVAL,
			    "--prom replaces its file whole, and %s is no regular file", path);

	int ret = output_check(path, err);

	if (!ret && !options->overwrite && file_holds_other_than(path, PROM_FIRST_WORDS))
		return fail(err, EEXIST,
			    "%s holds something else than iolat's metrics; "
			    "--overwrite replaces it",
			    path);
	return ret;
}

static int check_folder(const char *path, struct error *err)
{
	AUTO_FREE char *temporary = NULL;
	AUTO_CLOSE int fd = open_temporary(path, &temporary);

	if (fd < 0)
		return fail(err, -fd, "cannot write beside %s: %s", path, strerror(-fd));
	unlink(temporary);
	return 0;
}

static void queue_update(struct metrics *metrics, uint64_t now_ns, bool is_last)
{
	struct update *update = xcalloc(1, sizeof(*update));

	update->summary = summary_take(metrics->stats, now_ns, report_parts(REPORT_PROM));
	update->is_last = is_last;
	work_queue_add(metrics->queue, update, 1);
}

/* The metrics are running totals, so nothing is lost if an update has to be put off. */
static bool tick(void *ctx, const struct live_tick *now)
{
	struct metrics *metrics = ctx;

	if (now->now_ns >= metrics->next_ns && !work_queue_is_full(metrics->queue)) {
		metrics->next_ns = now->now_ns + metrics->every_ns;
		queue_update(metrics, now->now_ns, false);
	}
	return true;
}

static void finish(void *ctx)
{
	struct metrics *metrics = ctx;

	queue_update(metrics, metrics->stats->end_ns, true);
}

static int close_metrics(void *ctx, struct error *err)
{
	struct metrics *metrics = ctx;

	work_queue_drain(metrics->queue, metrics->path);
	work_queue_free(metrics->queue);
	if (metrics->result)
		return fail(err, -metrics->result, "cannot write %s: %s", metrics->path,
			    strerror(-metrics->result));
	return 0;
}

int metrics_open(struct session *session, const struct output_options *options, struct error *err)
{
	if (!options->metrics)
		return 0;

	int ret = metrics_check(options, err) ?: check_folder(options->metrics, err);

	if (ret)
		return ret;

	struct metrics *metrics = xcalloc(1, sizeof(*metrics));

	*metrics = (struct metrics){
		.path = options->metrics,
		.every_ns = MIN(options->interval_ns ?: WRITE_EVERY_NS, WRITE_EVERY_NS),
		.stats = session->analysis.stats,
		.queue = work_queue_new(1, write_update, metrics),
	};
	session_add(session, &(struct session_output){ .ctx = metrics,
						       .tick = tick,
						       .finish = finish,
						       .close = close_metrics });
	return 0;
}
