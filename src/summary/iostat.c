/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "summary/iostat.h"

#include "stats/device.h"

const struct agreement_def agreement_defs[NR_AGREEMENTS] = {
	[AGREE_UNKNOWN] = { "unknown", "could not be checked against the device's stat" },
	[AGREE_IOSTATS_OFF] = { "iostats-off",
				"cannot be checked, since the device has iostats=0" },
	[AGREE_EQUAL] = { "equal", "equal the device's stat" },
	[AGREE_EDGES] = { "edges",
			  "agree with stat, but for I/O that ended as the trace began or ended" },
	[AGREE_PASSTHROUGH] = { "passthrough",
				"agree with stat, which counts passthrough commands too" },
	[AGREE_LOSS] = { "loss", "differ from stat by no more than was lost" },
	[AGREE_DRIVER] = { "driver", "differ from stat, which this driver keeps by its own rules" },
	[AGREE_NOT_COUNTED] = { "not-counted", "are not kept for this device in a light trace" },
	[AGREE_NOT] = { "different", "DIFFER from the device's stat" },
};

const enum diskstat_field compared_fields[NR_COMPARED_FIELDS] = {
	DS_READ_IOS,	  DS_READ_MERGES, DS_READ_SECTORS,   DS_WRITE_IOS,	 DS_WRITE_MERGES,
	DS_WRITE_SECTORS, DS_DISCARD_IOS, DS_DISCARD_MERGES, DS_DISCARD_SECTORS, DS_FLUSH_IOS,
};

const char *const diskstat_names[NR_DS_FIELDS] = {
	"read_ios",	"read_merges",	 "read_sectors",   "read_ms",	      "write_ios",
	"write_merges", "write_sectors", "write_ms",	   "in_flight",	      "busy_ms",
	"queue_ms",	"discard_ios",	 "discard_merges", "discard_sectors", "discard_ms",
	"flush_ios",	"flush_ms",
};

uint64_t diskstat_merges(const struct diskstat *stat)
{
	return stat->field[DS_READ_MERGES] + stat->field[DS_WRITE_MERGES] +
	       stat->field[DS_DISCARD_MERGES];
}

static uint64_t completions(const struct diskstat *stat)
{
	return diskstat_ios(stat) + stat->field[DS_FLUSH_IOS];
}

bool diskstat_is_merges(enum diskstat_field field)
{
	return field == DS_READ_MERGES || field == DS_WRITE_MERGES || field == DS_DISCARD_MERGES;
}

static bool is_sectors(enum diskstat_field field)
{
	return field == DS_READ_SECTORS || field == DS_WRITE_SECTORS || field == DS_DISCARD_SECTORS;
}

/*
 * The kernel's delta must include the I/O that ended between the two readings. It may or may not
 * include I/O that ended while a reading was being taken.
 */
static enum agreement compare_field(const struct device_stats *dev, enum diskstat_field field,
				    uint64_t delta, uint64_t lost_events, bool is_light)
{
	const struct diskstats *diskstats = &dev->diskstats;
	uint64_t most = diskstats->counted.field[field];
	uint64_t opening = diskstats->at_opening.field[field],
		 closing = diskstats->at_closing.field[field];
	uint64_t least = closing - MIN(opening, closing);
	uint64_t gap = delta > most ? delta - most : least - MIN(delta, least);

	if (delta == most || (is_light && diskstat_is_merges(field)))
		return AGREE_EQUAL;
	if (is_light && dev->info.bio_based)
		return AGREE_NOT_COUNTED;
	if (!gap)
		return AGREE_EDGES;
	if (delta > most && gap <= diskstats->passthrough.field[field])
		return AGREE_PASSTHROUGH;
	if (lost_events && (is_sectors(field) || gap <= lost_events))
		return AGREE_LOSS;
	if (dev->info.bio_based)
		return AGREE_DRIVER;
	/* The kernel counts the sectors of a request that is half done. */
	return is_sectors(field) && dev->unfinished ? AGREE_EDGES : AGREE_NOT;
}

static struct iostat_row iostat_row(uint64_t ios, uint64_t merges, uint64_t sectors, uint64_t ms,
				    double seconds)
{
	return (struct iostat_row){
		.per_s = ios / seconds,
		.kb_per_s = sectors / 2.0 / seconds,
		.merges_per_s = merges / seconds,
		.merged_percent = merges ? 100.0 * merges / (ios + merges) : 0,
		.await_ms = ios ? (double)ms / ios : 0,
		.request_kb = ios ? sectors / 2.0 / ios : 0,
	};
}

static void fill_rows(struct iostat *iostat, uint64_t window_ns)
{
	static const enum diskstat_field groups[] = { DS_READ_IOS, DS_WRITE_IOS, DS_DISCARD_IOS };
	const uint64_t *delta = iostat->delta.field;
	double seconds = (double)window_ns / NS_PER_S;

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		const uint64_t *group = &delta[groups[i]];

		iostat->rows[i] = iostat_row(group[DS_GROUP_IOS], group[DS_GROUP_MERGES],
					     group[DS_GROUP_SECTORS], group[DS_GROUP_MS], seconds);
	}
	iostat->rows[CLASS_FLUSH] =
		iostat_row(delta[DS_FLUSH_IOS], 0, 0, delta[DS_FLUSH_MS], seconds);
	iostat->queue_size = delta[DS_QUEUE_MS] / 1000.0 / seconds;
	iostat->util_percent = MIN(100, delta[DS_BUSY_MS] / 10.0 / seconds);
}

struct iostat iostat_of(const struct device_stats *dev, uint64_t window_ns, uint64_t lost_events,
			bool is_light)
{
	const struct diskstats *diskstats = &dev->diskstats;
	struct iostat iostat = { .agreement = AGREE_EQUAL };

	if (diskstats->nr_readings < 2 || !window_ns)
		return (struct iostat){ .agreement = AGREE_UNKNOWN };

	for (int field = 0; field < NR_DS_FIELDS; field++)
		iostat.delta.field[field] =
			diskstats->last.field[field] - diskstats->first.field[field];
	for (int i = 0; i < NR_COMPARED_FIELDS; i++) {
		enum diskstat_field field = compared_fields[i];

		/* A count only falls if the device was reset. */
		if (diskstats->last.field[field] < diskstats->first.field[field])
			return (struct iostat){ .agreement = AGREE_UNKNOWN };
		iostat.agreement =
			MAX(iostat.agreement, compare_field(dev, field, iostat.delta.field[field],
							    lost_events, is_light));
	}
	if (dev->info.settings[SETTING_IOSTATS] == 0 && iostat.agreement != AGREE_EQUAL)
		iostat.agreement = AGREE_IOSTATS_OFF;
	fill_rows(&iostat, window_ns);

	uint64_t in_flight = iostat.delta.field[DS_IN_FLIGHT] = diskstats->last.field[DS_IN_FLIGHT];
	uint64_t ended_since =
		diskstat_ios(&diskstats->counted) - diskstat_ios(&diskstats->at_closing);
	uint64_t seen = dev->unfinished + ended_since;

	iostat.in_flight_traced = in_flight - MIN(ended_since, in_flight);
	if (iostat.agreement == AGREE_LOSS || iostat.agreement == AGREE_NOT)
		iostat.unseen_completions =
			completions(&iostat.delta) -
			MIN(completions(&iostat.delta), completions(&diskstats->counted));
	if (is_light && dev->info.bio_based)
		return iostat;
	/* Only I/O that was in flight at the start can be older than the trace. */
	iostat.in_flight_unseen =
		MIN(in_flight - MIN(seen, in_flight),
		    lost_events ? in_flight : diskstats->first.field[DS_IN_FLIGHT]);
	return iostat;
}
