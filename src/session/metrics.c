/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/metrics.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "os/output.h"
#include "os/thread.h"
#include "report/prom.h"

#define WRITE_EVERY_NS (5 * NS_PER_S)
#define FILE_MODE 0644 /* the collector runs as another user */

struct metrics {
	const char *path;
	uint64_t every_ns, next_ns;
	struct thread thread;
	char *text;
	size_t size;
	int result, told; /* negative errnos */
};

/* The collector reads only names that end in .prom. The caller frees *name. */
static int open_temporary(const char *path, char **name)
{
	*name = xasprintf("%s.XXXXXX", path);

	int fd = mkostemp(*name, O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static void replace_file(void *ctx)
{
	struct metrics *metrics = ctx;
	AUTO_FREE char *temporary = NULL;
	int fd = open_temporary(metrics->path, &temporary);

	metrics->result = fd < 0 ? fd : write_all(fd, metrics->text, metrics->size);
	if (fd < 0)
		return;
	fchmod(fd, FILE_MODE);
	if (close(fd) && !metrics->result)
		metrics->result = -errno;
	if (!metrics->result && rename(temporary, metrics->path))
		metrics->result = -errno;
	if (metrics->result)
		unlink(temporary);
}

int metrics_check(const struct options *options, struct error *err)
{
	const char *path = options->prom;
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

int metrics_open(const struct options *options, struct metrics **out, struct error *err)
{
	if (!options->prom)
		return 0;

	int ret = metrics_check(options, err) ?: check_folder(options->prom, err);

	if (ret)
		return ret;
	*out = xcalloc(1, sizeof(**out));
	(*out)->path = options->prom;
	(*out)->every_ns = MIN(options->interval_ns ?: WRITE_EVERY_NS, WRITE_EVERY_NS);
	return 0;
}

void metrics_free(struct metrics **metrics)
{
	if (!*metrics)
		return;
	thread_wait(&(*metrics)->thread);
	free((*metrics)->text);
	free(*metrics);
}

static void render(struct metrics *metrics, const struct stats *stats, uint64_t now_ns)
{
	free(metrics->text);

	FILE *out = xmemstream(&metrics->text, &metrics->size);

	report_prom(stats, now_ns, out);
	fclose(out);
}

/* A full disk may have room again later, so a failure is told once and the run goes on. */
void metrics_tick(struct metrics *metrics, const struct stats *stats, uint64_t now_ns)
{
	if (!metrics || now_ns < metrics->next_ns || thread_is_running(&metrics->thread))
		return;
	if (metrics->result && metrics->result != metrics->told)
		notice("cannot write %s: %s; trying again", metrics->path,
		       strerror(-metrics->result));
	metrics->told = metrics->result;
	metrics->next_ns = now_ns + metrics->every_ns;
	render(metrics, stats, now_ns);

	int ret = thread_start(&metrics->thread, replace_file, metrics);

	if (ret)
		metrics->result = ret;
}

int metrics_finish(struct metrics *metrics, const struct stats *stats, struct error *err)
{
	if (!metrics)
		return 0;
	thread_wait(&metrics->thread);
	render(metrics, stats, stats->end_ns);
	replace_file(metrics);
	if (metrics->result)
		return fail(err, -metrics->result, "cannot write %s: %s", metrics->path,
			    strerror(-metrics->result));
	return 0;
}
