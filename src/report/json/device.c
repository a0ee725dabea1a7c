/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One element of the JSON report's devices. */
#include "model/wait.h"
#include "report/files.h"
#include "report/json/json.h"

static void put_phases(json_t *object, const struct dist phases[NR_PHASES])
{
	for (int phase = 0; phase < NR_PHASES; phase++)
		json_put(object, phase_defs[phase].name, json_stat(&phases[phase]));
}

static json_t *json_flags(unsigned int flags)
{
	json_t *array = json_array();

	for (int flag = 0; flag < NR_NAMED_FLAGS; flag++)
		if (flags & BIT(flag))
			json_array_append_new(array, json_string(flag_names[flag]));
	return array;
}

static void put_settings(json_t *object, const struct device_info *info)
{
	json_put(object, "scheduler", json_name_or_null(info->scheduler));
	json_put(object, "write_cache", json_name_or_null(info->write_cache));
	for (int i = 0; i < NR_SETTINGS; i++)
		json_put(object, setting_defs[i].name,
			 info->settings[i] < 0 ? json_null() : json_integer(info->settings[i]));
}

static json_t *json_mounts(const struct device_info *info)
{
	AUTO_FREE char *copy = xstrdup(info->mounts);
	json_t *array = json_array();

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *device = strsep(&line, " "), *type = strsep(&line, " ");

		if (line)
			json_array_append_new(
				array, json_pack("{so so so}", "device", json_name(device), "type",
						 json_name(type), "options", json_name(line)));
	}
	return array;
}

static void put_counts(json_t *object, const struct device_summary *dev)
{
	json_put_count(object, "bios", dev->counts.bios);
	json_put_count(object, "requests", dev->counts.requests);
	json_put_count(object, "merges", dev->counts.merges);
	json_put_count(object, "splits", dev->counts.splits);
	json_put_count(object, "requeues", dev->counts.requeues);
	json_put_count(object, "flushes", dev->counts.flushes);
	json_put_count(object, "errors", dev->counts.errors);
	json_put_count(object, "unfinished", dev->counts.unfinished);
	json_put_count(object, "back_merges", dev->counters[COUNTER_BACK_MERGE]);
	json_put_count(object, "front_merges", dev->counters[COUNTER_FRONT_MERGE]);
	json_put_count(object, "request_merges", dev->counters[COUNTER_RQ_MERGE]);
	json_put_count(object, "discard_merges", dev->counters[COUNTER_DISCARD_MERGE]);
	json_put_count(object, "split_bios", dev->raw->split_bios);
	json_put_count(object, "pieces_out_of_order", dev->raw->late_pieces);
	json_put_count(object, "requeued_requests", dev->raw->requeued);
	json_put_count(object, "queued_requests", dev->raw->inserted);
	json_put_count(object, "partial_completions", dev->counters[COUNTER_PARTIAL]);
	json_put_count(object, "passthrough", dev->passthrough);
	json_put_count(object, "failed_before_request", dev->raw->failed_early);
	json_put_count(object, "began_before", dev->raw->early_bios);
	json_put_count(object, "unmeasured", dev->raw->unmeasured_bios);
	json_put_count(object, "unfinished_older", dev->iostat.in_flight_unseen);
}

static void put_ops(json_t *ops, const struct device_summary *dev)
{
	for (int op_class = 0; op_class < NR_CLASSES; op_class++) {
		const struct op_summary *op = &dev->ops[op_class];
		json_t *object = json_put_object(ops, class_names[op_class]);

		json_put_count(object, "requests", op->requests);
		json_put_count(object, "bytes", op->bytes);
		json_put(object, "iops", json_real(op->iops));
		json_put(object, "bytes_per_s", json_real(op->bytes_per_s));
		put_phases(json_put_object(object, "phases"), op->phases);
	}
}

static void put_kinds(json_t *kinds, const struct device_summary *dev)
{
	for (size_t i = 0; i < dev->nr_kinds; i++) {
		const struct kind_summary *kind = &dev->kinds[i];
		json_t *object = json_pack("{ss ss so}", "op", kind->name, "label", kind->label.s,
					   "flags", json_flags(kind->flags));

		json_put_count(object, "requests", kind->requests);
		json_put_count(object, "bytes", kind->bytes);
		json_put(object, "d2c", json_stat(&kind->d2c));
		json_put(object, "q2c", json_stat(&kind->q2c));
		json_array_append_new(kinds, object);
	}
}

static json_t *json_numbers(const uint64_t *numbers, size_t count)
{
	json_t *array = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_integer(numbers[i]));
	return array;
}

static json_t *json_depth_hist(const struct depth_hist *depth_hist, double mean)
{
	return json_pack(
		"{sf si so}", "mean", mean, "max", depth_hist->max, "ns_at_depth",
		json_numbers(depth_hist->ns_at, MIN(depth_hist->max + 1, depth_hist->capacity)));
}

static void put_log2_hist(json_t *object, const struct log2_hist *log2_hist)
{
	json_put_count(object, "count", log2_hist->count);
	if (!log2_hist->count)
		return;

	json_put_count(object, "min_bytes", log2_hist->min);
	json_put(object, "mean_bytes", json_real(log2_hist_mean(log2_hist)));
	json_put_count(object, "max_bytes", log2_hist->max);

	json_t *bins = json_put_array(object, "bins");

	for (int n = 0; n < LOG2_HIST_BINS; n++) {
		if (!log2_hist->bin[n])
			continue;

		json_t *bin = json_append_object(bins);

		json_put_count(bin, "up_to_bytes", 1ULL << n);
		json_put_count(bin, "count", log2_hist->bin[n]);
	}
}

static void put_position(json_t *object, const struct device_summary *dev)
{
	json_put_count(object, "sequential", dev->raw->sequential);
	put_log2_hist(json_put_object(object, "seeks"), &dev->seeks);
	json_put_count(object, "region_bytes", dev->region_sectors * SECTOR_BYTES);
	for (int op_class = CLASS_READ; op_class <= CLASS_WRITE; op_class++)
		json_put(object, class_names[op_class],
			 json_numbers(dev->raw->regions[op_class], NR_REGIONS));
}

static void put_errors(json_t *errors, const struct device_summary *dev)
{
	for (int code = 0; code < NR_ERRNOS; code++)
		if (dev->errors[code])
			json_array_append_new(
				errors, json_pack("{ss si ss sI}", "name", error_name(code),
						  "errno", code, "meaning", error_meaning(code),
						  "count", (json_int_t)dev->errors[code]));
}

static json_t *json_counter(const struct device_summary *dev, enum counter what, bool known)
{
	return known ? json_integer(dev->counters[what]) : json_null();
}

static json_t *json_driver(const struct device_summary *dev, uint32_t features)
{
	bool scsi = dev->info.driver == DRIVER_SCSI && (features & FEATURE_SCSI);
	bool nvme = dev->info.driver == DRIVER_NVME && (features & FEATURE_NVME);
	bool statuses = features & (scsi ? FEATURE_SCSI_STATUS : FEATURE_NVME_STATUS);

	if ((!scsi && !nvme) || dev->info.bio_based)
		return json_null();
	return json_pack("{ss so so so}", "name", scsi ? "scsi" : "nvme", "errors",
			 json_counter(dev, COUNTER_DRIVER_ERROR, statuses), "refused",
			 json_counter(dev, COUNTER_DRIVER_REJECTED, scsi), "timeouts",
			 json_counter(dev, COUNTER_DRIVER_TIMEOUT, scsi || statuses));
}

static json_t *json_plugs(const struct device_summary *dev, uint32_t features)
{
	if (!(features & FEATURE_PLUGS))
		return json_null();
	return json_pack("{so so so}", "plugs", json_counter(dev, COUNTER_PLUG, true), "unplugs",
			 json_counter(dev, COUNTER_UNPLUG, true), "sleep_unplugs",
			 json_counter(dev, COUNTER_TIMER_UNPLUG, true));
}

static json_t *json_layer(const struct summary *summary, const struct device_summary *dev)
{
	const struct device_info *info = &dev->info;
	json_t *lower = json_array();

	for (size_t i = 0; i < info->nr_lower; i++)
		json_array_append_new(lower,
				      json_name(summary->by_index[info->lower[i]]->info.name));
	return json_pack("{so ss so}", "lower", lower, "method", layer_defs[dev->layer_method].name,
			 "mean_ns",
			 dev->layer_method && dev->total_ns > 0 ? json_real(dev->layer_ns) :
								  json_null());
}

json_t *json_title(const struct summary *summary, const struct owner *owner)
{
	return json_name_or_null(title_of(&summary->titles, owner));
}

static json_t *json_io(const struct summary *summary, enum io_op op, unsigned int flags,
		       uint64_t sector, uint32_t bytes, const struct owner *owner,
		       const char *cgroup)
{
	json_t *object = json_pack("{ss ss so}", "op", op_defs[op].name, "label",
				   op_label(op, flags, bytes).s, "flags", json_flags(flags));

	json_put_count(object, "sector", op == OP_FLUSH || op == OP_PASSTHROUGH ? 0 : sector);
	json_put_count(object, "bytes", bytes);
	json_put(object, "owner",
		 !owner->pid && !*owner->comm ?
			 json_null() :
			 json_pack("{so so sI sI sI so}", "comm", json_name(owner->comm), "title",
				   json_title(summary, owner), "pid", (json_int_t)owner->pid, "tid",
				   (json_int_t)owner->tid, "cgroup_id", (json_int_t)owner->cgroup,
				   "cgroup", json_name_or_null(cgroup)));
	json_put(object, "file", json_file(summary, owner->file));
	return object;
}

static json_t *json_slow_io(const struct summary *summary, const struct slow_io *slow)
{
	uint64_t start_ns = summary->start_ns;
	const struct io_bio *bio = &slow->bio;
	json_t *object = json_io(summary, bio->op, bio->flags, bio->sector, bio->bytes, &bio->owner,
				 slow->cgroup);

	json_put_count(object, "q2c_ns", bio->end_ns - bio->queue_ns);
	json_put_count(object, "pieces", bio->nr_pieces);
	json_put_count(object, "requeues", slow->last.nr_requeues);
	json_put_count(object, "depth", slow->last.depth);
	json_put(object, "error", bio->error ? json_string(error_name(bio->error)) : json_null());

	json_t *stages = json_put_object(object, "stages_ns");

	json_put_count(stages, stage_names[STAGE_QUEUE], bio->queue_ns - start_ns);
	if (bio->merge_ns)
		json_put_count(stages, "merge", bio->merge_ns - start_ns);
	for (int stage = STAGE_GETRQ; stage < STAGE_COMPLETE; stage++)
		if (slow->last.at[stage])
			json_put_count(stages, stage_names[stage], slow->last.at[stage] - start_ns);
	json_put_count(stages, stage_names[STAGE_COMPLETE], bio->end_ns - start_ns);
	return object;
}

static json_t *json_slow_request(const struct summary *summary, const struct slow_io *slow)
{
	const struct io_bio *bio = &slow->bio;
	json_t *object = json_io(summary, bio->op, bio->flags, bio->sector, bio->bytes, &bio->owner,
				 slow->cgroup);

	json_put_count(object, "ns", bio->end_ns - bio->queue_ns);
	json_put_count(object, "cgroup_id", bio->owner.cgroup);
	json_put(object, "cgroup", json_name_or_null(slow->cgroup));
	json_put(object, "error", bio->error ? json_string(error_name(bio->error)) : json_null());

	json_t *stages = json_put_object(object, "stages_ns");

	for (int stage = STAGE_INSERT; stage <= STAGE_ISSUE; stage++)
		if (slow->last.at[stage])
			json_put_count(stages, stage_names[stage],
				       slow->last.at[stage] - summary->start_ns);
	json_put_count(stages, stage_names[STAGE_COMPLETE], bio->end_ns - summary->start_ns);
	return object;
}

static json_t *json_open_io(const struct summary *summary, const struct open_io *open)
{
	uint64_t end_ns = summary->end_ns;
	const struct io_open *io = &open->io;
	json_t *object = json_io(summary, io->op, io->flags, io->sector, io->bytes, &io->owner,
				 open->cgroup);

	json_put_count(object, "age_ns", end_ns - io->since_ns);
	json_put(object, "last_stage", json_string(open_stage_name(io->last_event)));
	json_put_count(object, "last_stage_age_ns", end_ns - io->stage_ns);
	json_put(object, "uncertain", json_boolean(io->uncertain));
	return object;
}

json_t *json_trigger(const struct summary *summary)
{
	const struct flight_cause *cause = &summary->trigger;
	const struct trigger *io = &cause->io;
	json_t *object = json_io(summary, io->op, io->flags, io->sector, io->bytes, &io->owner,
				 cause->cgroup);

	json_put(object, "device", json_name(summary->by_index[cause->dev]->info.name));
	json_put(object, "from_ns", json_integer((int64_t)(io->since_ns - summary->start_ns)));
	json_put(object, "unix_ms", json_unix_ms(summary_unix_ns(summary, io->since_ns)));
	json_put_count(object, "duration_ns", io->until_ns - io->since_ns);
	json_put_count(object, "threshold_ns", io->threshold_ns);
	json_put(object, "finished", json_boolean(!io->unfinished));
	json_put(object, "last_stage",
		 io->unfinished && !io->is_wait ? json_string(open_stage_name(io->last_event)) :
						  json_null());
	if (io->is_wait) {
		json_put(object, "op", json_null());
		json_put(object, "label", json_null());
		json_put(object, "call", json_string(wait_call_names[io->call]));
		json_put(object, "cause", json_string(wait_cause_names[io->cause]));
	}
	return object;
}

static void put_iostat(json_t *object, const struct iostat *iostat)
{
	json_put(object, "agreement", json_string(agreement_defs[iostat->agreement].name));
	if (iostat->agreement == AGREE_UNKNOWN)
		return;

	json_t *delta = json_put_object(object, "stat");

	for (int field = 0; field < NR_DS_FIELDS; field++)
		json_put_count(delta, diskstat_names[field], iostat->delta.field[field]);
	for (int op_class = 0; op_class < NR_IOSTAT_ROWS; op_class++) {
		const struct iostat_row *row = &iostat->rows[op_class];

		json_put(object, class_names[op_class],
			 json_pack("{sf sf sf sf sf sf}", "per_s", row->per_s, "kb_per_s",
				   row->kb_per_s, "merges_per_s", row->merges_per_s,
				   "merged_percent", row->merged_percent, "await_ms", row->await_ms,
				   "request_kb", row->request_kb));
	}
	json_put(object, "queue_size", json_real(iostat->queue_size));
	json_put(object, "util_percent", json_real(iostat->util_percent));
}

static void put_changes(json_t *list, const struct device_summary *dev, uint64_t start_ns)
{
	for (size_t i = 0; i < dev->nr_changes; i++) {
		const struct device_change *change = &dev->changes[i].change;
		json_t *object = json_append_object(list);

		json_put(object, "setting", json_name(change->name));
		json_put(object, "old", json_name(change->from));
		json_put(object, "new", json_name(change->to));
		json_put_count(object, "from_ns", change->since_ns - start_ns);
		json_put_count(object, "until_ns", dev->changes[i].until_ns - start_ns);
	}
}

static json_t *json_senders(const struct device_summary *dev)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < NR_COMMAND_SENDERS; i++)
		if (dev->senders[i].count)
			json_array_append_new(
				rows, json_pack("{so sI}", "comm", json_name(dev->senders[i].comm),
						"count", (json_int_t)dev->senders[i].count));
	return rows;
}

void json_put_device(json_t *object, const struct summary *summary,
		     const struct device_summary *dev)
{
	const struct device_info *info = &dev->info;
	uint32_t features = summary->trace.features;
	json_t *slowest = json_array(), *unfinished = json_array();

	json_put(object, "name", json_name(info->name));
	json_put(object, "dev", json_sprintf("%u:%u", info->major, info->minor));
	json_put(object, "alias", json_name_or_null(info->alias));
	json_put(object, "target", json_boolean(info->role == ROLE_TARGET));
	json_put(object, "bio_based", json_boolean(info->bio_based));
	json_put(object, "removed", json_boolean(dev->removed_ns));
	json_put_count(object, "size_bytes", info->nr_sectors * SECTOR_BYTES);
	put_settings(json_put_object(object, "settings"), info);
	if (dev->nr_changes) {
		put_changes(json_put_array(object, "changes"), dev, summary->start_ns);
		json_put_count(object, "changes_left_out", dev->nr_changes_left_out);
	}
	if (*info->mounts)
		json_put(object, "mounts", json_mounts(info));
	put_counts(json_put_object(object, "counts"), dev);
	json_put(object, "budget", json_shares(&dev->shares));
	json_put(object, "synchronous_budget", json_shares(&dev->synchronous_shares));
	put_phases(json_put_object(object, "phases"), dev->phases);
	put_ops(json_put_object(object, "ops"), dev);
	put_kinds(json_put_array(object, "kinds"), dev);
	json_put_owners(json_put_object(object, "who"), summary, dev);
	if (dev->passthrough)
		json_put(object, "passthrough_by", json_senders(dev));
	json_put(object, "in_flight", json_depth_hist(&dev->in_flight, dev->mean_in_flight));
	json_put(object, "queued", json_depth_hist(&dev->queued, dev->mean_queued));
	put_log2_hist(json_put_object(object, "bio_sizes"), &dev->bio_sizes);
	put_log2_hist(json_put_object(object, "request_sizes"), &dev->request_sizes);
	put_position(json_put_object(object, "position"), dev);
	put_errors(json_put_array(object, "errors"), dev);
	json_put(object, "driver", json_driver(dev, features));
	json_put(object, "plugs", json_plugs(dev, features));
	json_put(object, "layer", json_layer(summary, dev));
	for (size_t i = 0; i < dev->nr_slowest; i++)
		json_array_append_new(slowest,
				      summary_is_light(summary) ?
					      json_slow_request(summary, &dev->slowest[i]) :
					      json_slow_io(summary, &dev->slowest[i]));
	json_put(object, "slowest", slowest);
	for (size_t i = 0; i < dev->nr_listed; i++)
		json_array_append_new(unfinished, json_open_io(summary, dev->listed[i]));
	json_put(object, "unfinished", unfinished);
	put_iostat(json_put_object(object, "iostat"), &dev->iostat);
	json_put(object, "series", json_series(&dev->series));
}
