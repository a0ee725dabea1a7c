/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "gen/replay/iolog.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r"
#define MAX_WORDS 5

struct line {
	char text[MAX_IOLOG_LINE + 1];
	uint64_t number;
	bool ended; /* by a newline */
	char *words[MAX_WORDS + 1];
	size_t nr_words;
};

/* Returns the bytes that the first line takes, or 0 if it is too long or is not text. */
static size_t split_line(const uint8_t *text, size_t size, struct line *line)
{
	const uint8_t *newline = memchr(text, '\n', MIN(size, sizeof(line->text)));
	size_t len = newline ? (size_t)(newline - text) : size;
	char *rest = line->text;

	if (len > MAX_IOLOG_LINE || memchr(text, 0, len))
		return 0;
	memcpy(line->text, text, len);
	line->text[len] = '\0';
	line->ended = newline;
	line->nr_words = 0;
	if (!strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		rest += strlen(BYTE_ORDER_MARK);
	for (char *word = strtok_r(rest, BLANKS, &rest); word && line->nr_words <= MAX_WORDS;
	     word = strtok_r(NULL, BLANKS, &rest))
		line->words[line->nr_words++] = word;
	return len + line->ended;
}

static bool is_header(const struct line *line)
{
	return line->nr_words == 4 && !strcmp(line->words[0], "fio") &&
	       !strcmp(line->words[1], "version") && !strcmp(line->words[3], "iolog");
}

static bool ends_prompt(const char *word)
{
	return strchr("$#%", word[strlen(word) - 1]);
}

/* What a paste brings along: an empty line, a comment, a code fence, ^C, or a shell's prompt. */
static bool is_surrounding(const struct line *line)
{
	if (!line->nr_words)
		return true;

	const char *first = line->words[0];

	return strchr("#`", *first) || !strcmp(first, "^C") || ends_prompt(first) ||
	       (*first == '[' && line->nr_words > 1 && ends_prompt(line->words[1]));
}

bool iolog_recognise(struct source *src)
{
	AUTO_FREE struct line *line = xcalloc(1, sizeof(*line));
	size_t size = MIN(source_fill(src, MAX_IOLOG_LINE), MAX_IOLOG_LINE);

	for (size_t at = 0, len; at < size && (len = split_line(src->at + at, size - at, line));
	     at += len)
		if (!is_surrounding(line))
			return is_header(line);
	return false;
}

/* Returns 1 for a line, 0 at the end, or a negative errno. */
static int read_line(struct source *src, struct line *line, struct error *err)
{
	size_t at_hand = source_fill(src, sizeof(line->text));

	if (!at_hand)
		return 0;

	size_t len = split_line(src->at, at_hand, line);

	line->number++;
	if (!len)
		return fail(err, EINVAL, "%s:%" PRIu64 ": not a line of text of up to %d bytes",
			    src->name, line->number, MAX_IOLOG_LINE);
	src->at += len;
	return 1;
}

static bool parse_number(const char *text, uint64_t max, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && *number <= max;
}

static enum io_op op_named(const char *action)
{
	static const struct {
		const char *name;
		enum io_op op;
	} actions[] = {
		{ "read", OP_READ },  { "write", OP_WRITE },	{ "trim", OP_DISCARD },
		{ "sync", OP_FLUSH }, { "datasync", OP_FLUSH },
	};

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (!strcmp(action, actions[i].name))
			return actions[i].op;
	return OP_UNKNOWN;
}

/* Returns NULL, or what is wrong with the line. Times are in microseconds. */
static const char *take_line(const struct line *line, struct iolog *log, uint64_t *now_us)
{
	const uint64_t max_us = MAX_FILE_TIME_NS / NS_PER_US - 1;
	char *const *words = line->words + log->timed;
	size_t nr_words = line->nr_words - log->timed;
	uint64_t offset = 0, bytes = 0;

	if ((log->timed && !parse_number(line->words[0], max_us, now_us)) ||
	    (nr_words != 2 && nr_words != 4))
		return log->timed ? "expected TIME FILE ACTION, or that and OFFSET LENGTH" :
				    "expected FILE ACTION, or that and OFFSET LENGTH";
	if (!strcmp(words[1], "add") || !strcmp(words[1], "open") || !strcmp(words[1], "close"))
		return NULL;

	enum io_op op = op_named(words[1]);
	bool waits = !log->timed && !strcmp(words[1], "wait");

	if (op == OP_UNKNOWN && !waits)
		return "the action is none of add, open, close, read, write, trim, sync, datasync "
		       "and, in version 2, wait";
	if (nr_words == 2 ?
		    op != OP_FLUSH :
		    !parse_number(words[2], waits ? max_us - *now_us : INT64_MAX, &offset) ||
			    !parse_number(words[3], UINT32_MAX, &bytes))
		return "expected an offset below 2^63 and a length below 4 GiB, in decimal bytes";
	if (waits) {
		*now_us += offset;
		return NULL;
	}
	if (!bytes && op != OP_FLUSH)
		return "the length is 0";
	log->take(log->ctx, words[0],
		  &(struct traced_io){ .start_ns = *now_us * NS_PER_US,
				       .offset = offset,
				       .bytes = bytes,
				       .op = op,
				       .flags = IO_SYNC,
				       .owner.comm = "fio" });
	return NULL;
}

int iolog_read(struct source *src, struct iolog *log, struct error *err)
{
	AUTO_FREE struct line *line = xcalloc(1, sizeof(*line));
	uint64_t now_us = 0, version;
	int ret;

	do
		ret = read_line(src, line, err);
	while (ret > 0 && is_surrounding(line));
	if (ret < 0)
		return ret;
	if (!is_header(line) || !parse_number(line->words[2], 3, &version) || version < 2)
		return fail(err, EINVAL, "%s is not a fio iolog of version 2 or 3", src->name);
	log->timed = version == 3;
	while ((ret = read_line(src, line, err)) > 0) {
		if (!line->nr_words || *line->words[0] == '#')
			continue;
		/* fio appends to a log that exists. */
		if (is_header(line))
			return fail(err, EINVAL,
				    "%s:%" PRIu64 ": a second log begins here; split the file",
				    src->name, line->number);

		/* The last digits of an unfinished line may be missing. */
		bool broken_off = !line->ended && src->fault != SOURCE_INTACT;
		const char *fault = broken_off ? "" : take_line(line, log, &now_us);

		if (fault && is_surrounding(line))
			continue;
		log->cut = fault && !line->ended;
		if (fault && line->ended)
			return fail(err, EINVAL, "%s:%" PRIu64 ": %s", src->name, line->number,
				    fault);
	}
	log->cut |= src->fault != SOURCE_INTACT;
	return ret;
}
