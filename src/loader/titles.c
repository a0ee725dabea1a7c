/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/titles.h"

#include <fcntl.h>
#include <stdatomic.h>

/*
 * A process may set its title just after its first I/O, and its pid may later be used again. So one
 * that goes on doing I/O is looked at again, after a pause that grows tenfold each time.
 */
#define FIRST_PAUSE_MS 100
#define MAX_PAUSE_MS 10000

/*
 * A process keeps its slot for this long, so that two that share one do not take turns at each I/O.
 */
#define MIN_TENURE_NS NS_PER_S

/* At most 200 look-ups a second, in bursts of up to MAX_PENDING. */
#define LOOKUP_EVERY_NS (5 * NS_PER_MS)
#define MAX_PENDING 512

#define MAX_CMDLINE_BYTES 4096

/* The thread owns `title` until it sets `done`. */
struct title_lookup {
	struct process_title title;
	atomic_bool done;
};

/* Some titles repeat the command line, as in "nginx: master process /usr/sbin/nginx -g ...". */
static bool may_be_argument(const char *word, size_t len)
{
	return strchr("-/'\"{", *word) || memchr(word, '=', len) || memchr(word, '@', len) ||
	       memmem(word, len, "://", strlen("://"));
}

/*
 * PostgreSQL appends its current activity, such as "idle" or "streaming 0/3000060", to the client's
 * address, which is "[local]" or "10.0.0.7(41234)", or to the name of one of these roles.
 */
static bool precedes_activity(const char *word, size_t len)
{
	static const char *const last_words[] = { "[local]", "archiver", "checkpointer", "startup",
						  "walreceiver" };

	for (size_t i = 0; i < ARRAY_SIZE(last_words); i++)
		if (len == strlen(last_words[i]) && !memcmp(word, last_words[i], len))
			return true;
	return word[len - 1] == ')';
}

/*
 * setproctitle() and its like overwrite all the arguments with one string, by convention of the
 * form "name: role". Whatever has another form, or further strings, may be an ordinary command
 * line.
 */
void title_from_cmdline(const char *cmdline, size_t size, char title[TITLE_BYTES])
{
	AUTO_FREE char *first = xasprintf("%.*s", (int)size, cmdline);
	size_t name_len = strcspn(first, " /"), kept = 0;
	bool is_postgres = !strncmp(first, "postgres: ", strlen("postgres: "));

	*title = '\0';
	for (size_t i = strlen(first); i < size; i++)
		if (cmdline[i] && cmdline[i] != ' ')
			return;
	if (name_len < 2 || first[name_len - 1] != ':' || first[name_len] != ' ')
		return;
	for (const char *word = first + name_len; *(word += strspn(word, " "));) {
		size_t len = strcspn(word, " "), end = word + len - first;

		if (end >= TITLE_BYTES || may_be_argument(word, len))
			break;
		kept = end;
		if (is_postgres && precedes_activity(word, len))
			break;
		word += len;
	}
	snprintf(title, TITLE_BYTES, "%.*s", (int)kept, first);
}

/* Returns the number of bytes read, which is 0 on failure. */
static size_t read_proc(uint32_t pid, const char *name, char *bytes, size_t size)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/%s", pid, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? 0 : MAX(read(fd, bytes, size), 0);
}

/* Runs on the finder's thread. It leaves the name empty for a kernel thread or an ended process. */
static void look_up(void *ctx, void *item)
{
	struct title_lookup *lookup = item;
	struct process_title *title = &lookup->title;
	char cmdline[MAX_CMDLINE_BYTES];
	size_t size = read_proc(title->pid, "cmdline", cmdline, sizeof(cmdline));
	size_t comm_size =
		size ? read_proc(title->pid, "comm", title->comm, sizeof(title->comm)) : 0;

	if (comm_size) {
		title->comm[comm_size - 1] = '\0'; /* in place of the newline */
		title_from_cmdline(cmdline, size, title->text);
	}
	lookup->done = true;
}

void title_finder_start(struct title_finder *finder)
{
	finder->pending.item_size = sizeof(struct title_lookup *);
	finder->thread = work_queue_new(SIZE_MAX, look_up, NULL);
}

void title_finder_free(struct title_finder *finder)
{
	struct process_title unused;

	while (title_finder_next(finder, &unused))
		;
	/* A thread that is stuck in the kernel keeps its memory until the process ends. */
	if (finder->pending.count)
		return;
	work_queue_free(finder->thread);
	queue_free(&finder->pending);
}

void title_finder_ask(struct title_finder *finder, uint32_t pid, uint64_t time_ns)
{
	struct title_slot *slot = &finder->slots[pid % TITLE_SLOTS];
	uint64_t asked_ns = slot->due_ns - slot->pause_ms * NS_PER_MS;
	bool is_new = slot->pid != pid;

	if (!pid || !finder->thread ||
	    (is_new && slot->pid && time_ns < asked_ns + MIN_TENURE_NS) ||
	    finder->pending.count == MAX_PENDING ||
	    finder->busy_until_ns > time_ns + MAX_PENDING * LOOKUP_EVERY_NS)
		return;

	struct title_lookup *lookup = xcalloc(1, sizeof(*lookup));

	finder->busy_until_ns = MAX(finder->busy_until_ns, time_ns) + LOOKUP_EVERY_NS;
	slot->pid = lookup->title.pid = pid;
	slot->pause_ms = is_new ? FIRST_PAUSE_MS : MIN(slot->pause_ms * 10, MAX_PAUSE_MS);
	slot->due_ns = time_ns + slot->pause_ms * NS_PER_MS;
	*(struct title_lookup **)queue_push(&finder->pending) = lookup;
	work_queue_add(finder->thread, lookup, 0);
}

bool title_finder_next(struct title_finder *finder, struct process_title *title)
{
	for (struct title_lookup **first;
	     (first = queue_first(&finder->pending)) && (*first)->done;) {
		*title = (*first)->title;
		free(*first);
		queue_pop(&finder->pending);

		bool *has_title = &finder->has_title[title->pid % TITLE_SLOTS];

		/* An empty title is worth sending only if it may replace an earlier one. */
		if (*title->comm && (*title->text || *has_title)) {
			*has_title = *title->text;
			return true;
		}
	}
	return false;
}
