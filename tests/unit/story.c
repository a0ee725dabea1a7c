/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "story.h"

void story_tell(void **state, struct event ev)
{
	static const struct owner nobody;
	struct story *story = *state;
	struct event_sink sink = analysis_sink(&story->analysis);
	bool lists = ev.type == EV_INSERT || ev.type == EV_ISSUE || ev.type == EV_REQUEUE ||
		     (ev.type == EV_COMPLETE && (ev.marks & MARK_NEVER_ISSUED));

	if (lists && ev.bio && !ev.bios) {
		ev.bios = &ev.bio;
		ev.nr_bios = 1;
	}
	if (ev.op == OP_WRITE)
		ev.flags |= IO_OUT;
	ev.owner = ev.owner ?: &nobody;
	event_send(&sink, &ev);
}

int story_set_up(void **state)
{
	struct story *story = *state = xcalloc(1, sizeof(*story));

	analysis_init(&story->analysis, NULL);
	for (int dev = 0; dev < NR_STORY_DEVICES; dev++) {
		struct device_info info = {
			.disk = dev,
			.settings[SETTING_IOSTATS] = 1,
			.bio_based = dev == STACK,
			.nr_lower = dev == STACK ? 2 : 0,
			.lower = { DISK, OTHER_DISK },
		};

		TELL(1, DEVICE, .dev = dev, .device = &info);
	}
	TELL(1, START, .trace = &(struct trace_info){ .features = 0 });
	return 0;
}

const struct summary *story_end(void **state, uint64_t time_ns)
{
	struct story *story = *state;

	TELL(time_ns, END);
	story->summary = summary_new(story->analysis.stats);
	return story->summary;
}

int story_tear_down(void **state)
{
	struct story *story = *state;

	summary_free(story->summary);
	analysis_free(&story->analysis);
	free(story);
	return 0;
}
