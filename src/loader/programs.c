/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "loader/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "light_wire.h"
#include "sleep_wire.h"

/* The analyzer assumes that what a system header declares frees nothing. */
// NOLINTNEXTLINE(readability-redundant-declaration)
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);

#include "iolat.skel.h"
#include "loader/object.h"
#include "model/event_types.h"

#define MAX_LATE_HIDDEN_DISKS 1024
#define MAX_MAPPINGS 8
#define FILE_NAMES_BYTES (2 << 20)
#define MAX_DIRTY_PARTS 65536
#define MAX_UPPER_BIOS 16384
#define MAX_UPPER_DEVICES 8192

static const struct program_def {
	const char *name;
	enum event_type type; /* NR_BLOCK_EVENTS if it sends no block event */
	uint32_t feature;     /* 0 if every full trace needs it */
} program_defs[] = {
	{ "on_queue", EV_QUEUE, 0 },
	{ "on_getrq", EV_GETRQ, 0 },
	{ "on_insert", EV_INSERT, 0 },
	{ "on_issue", EV_ISSUE, 0 },
	{ "on_complete", EV_COMPLETE, 0 },
	{ "on_requeue", EV_REQUEUE, 0 },
	{ "on_split", EV_SPLIT, 0 },
	{ "on_back_merge", EV_BACK_MERGE, 0 },
	{ "on_front_merge", EV_FRONT_MERGE, 0 },
	{ "on_rq_merge", EV_RQ_MERGE, 0 },
	{ "on_bio_done", EV_BIO_DONE, 0 },
	{ "on_remap", EV_REMAP, 0 },
	{ "on_rq_remap", EV_RQ_REMAP, 0 },
	{ "on_plug", EV_PLUG, FEATURE_PLUGS },
	{ "on_unplug", EV_UNPLUG, FEATURE_PLUGS },
	{ "on_scsi_start", EV_DRIVER_START, FEATURE_SCSI },
	{ "on_scsi_done", EV_DRIVER_DONE, FEATURE_SCSI },
	{ "on_scsi_error", EV_DRIVER_FAULT, FEATURE_SCSI },
	{ "on_scsi_timeout", EV_DRIVER_FAULT, FEATURE_SCSI },
	{ "on_nvme_sq", EV_DRIVER_DONE, FEATURE_NVME },
	{ "on_nvme_complete", EV_DRIVER_FAULT, FEATURE_NVME_STATUS },
	{ "on_throttle", EV_THROTTLE, FEATURE_THROTTLE },
	{ "on_dirty_folio", NR_BLOCK_EVENTS, FEATURE_DIRTIERS },
	{ "on_dirty_page", NR_BLOCK_EVENTS, FEATURE_DIRTIERS },
	{ "on_switch", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "on_waking", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "scan_sleepers", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "name_address", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "on_ext4_sync", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "on_xfs_sync", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "on_xfs_dir_sync", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "on_btrfs_sync", NR_BLOCK_EVENTS, FEATURE_WAITS },
	{ "light_insert", EV_INSERT, FEATURE_LIGHT },
	{ "light_issue", EV_ISSUE, FEATURE_LIGHT },
	{ "light_complete", EV_COMPLETE, FEATURE_LIGHT },
	{ "light_requeue", EV_REQUEUE, FEATURE_LIGHT },
	{ "light_merge", EV_RQ_MERGE, FEATURE_LIGHT },
};

#define NR_PROGRAMS ARRAY_SIZE(program_defs)

struct mapping {
	void *address;
	size_t size;
};

struct programs {
	struct iolat_bpf *skel;
	uint32_t features;
	struct mapping mappings[MAX_MAPPINGS];
	size_t nr_mappings;
	struct shared_array sleepers;
	struct {
		struct bpf_program *program;
		struct bpf_link *link;
		uint64_t misses;
	} attached[NR_PROGRAMS];
};

/* The skeleton calls this. */
static inline const void *iolat_bpf__elf_bytes(size_t *sz)
{
	return object_bytes(sz);
}

static bool is_hidden(const struct device_info *info)
{
	return !info->major;
}

static bool is_wanted(const struct programs *programs, const struct program_def *def)
{
	return def->feature ? programs->features & def->feature :
			      !(programs->features & FEATURE_LIGHT);
}

static void configure_files(struct programs *programs, const struct kernel *kernel)
{
	struct iolat_bpf *skel = programs->skel;
	struct wire_files *files = &skel->rodata->config.files;

	files->enabled = !!(programs->features & FEATURE_FILES);
	files->dirtiers = !!(programs->features & FEATURE_DIRTIERS);
	files->has_untraced_uppers &= files->enabled;
	bpf_program__set_autoload(
		kernel->has_folios ? skel->progs.on_dirty_page : skel->progs.on_dirty_folio, false);
	bpf_map__set_max_entries(skel->maps.file_names,
				 files->enabled ? FILE_NAMES_BYTES : getpagesize());
	bpf_map__set_max_entries(skel->maps.dirtiers, files->dirtiers ? MAX_DIRTY_PARTS : 1);
	bpf_map__set_max_entries(skel->maps.upper_bios, files->has_stacks ? MAX_UPPER_BIOS : 1);
	bpf_map__set_max_entries(skel->maps.upper_devices, files->enabled ? MAX_UPPER_DEVICES : 1);
}

static int configure(struct programs *programs, const struct kernel *kernel,
		     const struct topology *topo)
{
	struct iolat_bpf *skel = programs->skel;
	uint32_t nr_hidden = topo->all_disks ? MAX_LATE_HIDDEN_DISKS : 0;

	for (size_t i = 0; i < topo->count; i++)
		nr_hidden += is_hidden(&topo->devices[i].info);
	skel->rodata->config = kernel->config;
	skel->rodata->config.has_hidden_disks = nr_hidden > 0;

	for (size_t i = 0; i < NR_PROGRAMS; i++) {
		const struct program_def *def = &program_defs[i];

		programs->attached[i].program =
			bpf_object__find_program_by_name(skel->obj, def->name);
		bpf_program__set_autoload(programs->attached[i].program, is_wanted(programs, def));
	}
	configure_files(programs, kernel);
	skel->rodata->config.sleeps.on = !!(programs->features & FEATURE_WAITS);
	programs->sleepers = (struct shared_array){
		.name = "sleepers",
		.nr_entries = programs->features & FEATURE_WAITS ? WIRE_SLEEPERS : 1
	};
	bpf_map__set_max_entries(skel->maps.sleepers, programs->sleepers.nr_entries);
	return bpf_map__set_max_entries(skel->maps.hidden_disks, MAX(nr_hidden, 1));
}

int programs_follow(struct programs *programs, const struct topology *topo, uint16_t index)
{
	struct iolat_bpf *skel = programs->skel;
	const struct device_info *info = &topo->devices[index].info;

	if (is_hidden(info)) {
		struct wire_name key = { 0 };

		memcpy(key.name, info->name, strnlen(info->name, sizeof(key.name)));
		return bpf_map_update_elem(bpf_map__fd(skel->maps.hidden_disks), &key, &index, 0);
	}

	struct wire_device entry = { .devt = wire_devt(info->major, info->minor), .index = index };

	for (size_t i = 0; i < topo->count; i++)
		entry.has_partitions |= i != index && topo->devices[i].info.disk == index;
	for (int probe = 0; probe < WIRE_TABLE_PROBES; probe++) {
		struct wire_device *slot = &skel->bss->devices[wire_table_slot(entry.devt, probe)];

		/* A disk may have the number of one that was removed. */
		if (!slot->devt || slot->devt == entry.devt) {
			slot->index = entry.index;
			slot->has_partitions = entry.has_partitions;
			__atomic_store_n(&slot->devt, entry.devt, __ATOMIC_RELEASE);
			return 0;
		}
	}
	return -E2BIG;
}

static int fill_filter(struct programs *programs, const struct kernel *kernel,
		       const struct topology *topo, struct error *err)
{
	for (size_t i = 0; i < topo->count; i++) {
		const struct device_info *info = &topo->devices[i].info;
		bool by_sector = info->disk != i && !kernel->bios_know_partition;
		int ret = by_sector ? 0 : programs_follow(programs, topo, i);

		if (ret)
			return fail(err, -ret, "cannot add %s to the filter; name fewer targets",
				    info->name);
	}
	return 0;
}

static int map_array(struct programs *programs, struct shared_array *array)
{
	const struct bpf_map *map = bpf_object__find_map_by_name(programs->skel->obj, array->name);
	size_t size = (size_t)array->nr_entries * bpf_map__value_size(map);

	if (bpf_map__type(map) != BPF_MAP_TYPE_ARRAY)
		return 0;
	/* Populated now, so that the reader takes no page faults under load. */
	array->address = mmap(NULL, size, PROT_READ | (array->writable ? PROT_WRITE : 0),
			      MAP_SHARED | MAP_POPULATE, bpf_map__fd(map), 0);
	if (array->address == MAP_FAILED)
		return -errno;
	programs->mappings[programs->nr_mappings++] = (struct mapping){ array->address, size };
	return 0;
}

static int load(struct programs *programs, struct shared_array *arrays, size_t nr_arrays)
{
	int ret = 0;

	for (size_t i = 0; i < nr_arrays && !ret; i++)
		ret = bpf_map__set_max_entries(
			bpf_object__find_map_by_name(programs->skel->obj, arrays[i].name),
			arrays[i].nr_entries);
	ret = ret ?: iolat_bpf__load(programs->skel);
	for (size_t i = 0; i < nr_arrays && !ret; i++)
		ret = map_array(programs, &arrays[i]);
	return ret ?: map_array(programs, &programs->sleepers);
}

static int attach(struct programs *programs, struct error *err)
{
	for (size_t i = 0; i < NR_PROGRAMS; i++) {
		const struct program_def *def = &program_defs[i];

		if (!is_wanted(programs, def) ||
		    !bpf_program__autoload(programs->attached[i].program))
			continue;

		const char *point = bpf_program__section_name(programs->attached[i].program);

		verbose("loaded %s, of %zu instructions", def->name,
			bpf_program__insn_cnt(programs->attached[i].program));
		programs->attached[i].link = bpf_program__attach(programs->attached[i].program);
		if (programs->attached[i].link) {
			verbose("attached %s to %s", def->name, point);
			continue;
		}
		verbose("cannot attach %s to %s: %m", def->name, point);
		/* A file system may be absent, and waits can do without the start of its fsyncs. */
		if (def->feature == FEATURE_WAITS && !strncmp(point, "raw_tp", strlen("raw_tp")))
			continue;
		if (!(def->feature & ~FEATURE_LIGHT))
			return fail(err, errno, "cannot attach to block_%s: %m",
				    event_defs[def->type].name);
		programs->features &= ~def->feature;
	}
	if (!(programs->features & FEATURE_SCSI))
		programs->features &= ~FEATURE_SCSI_STATUS;
	return 0;
}

/*
 * If the kernel refuses one program, the whole object fails to load. So an empty program, which is
 * never attached, first tests whether fexit is allowed.
 */
static bool allows_fexit(uint32_t function_id)
{
	const struct bpf_insn nothing[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FEXIT,
		    .attach_btf_id = function_id);
	AUTO_CLOSE int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL", nothing,
					  ARRAY_SIZE(nothing), &options);

	if (fd < 0)
		verbose("probed: fexit programs are refused: %m");
	return fd >= 0;
}

static int load_failure(int code, struct error *err)
{
	if (code == EPERM)
		return fail(
			err, code,
			"no permission to load BPF programs; run as root, or with CAP_BPF and CAP_PERFMON");
	if (code == ENOMEM)
		return fail(err, code, "no memory for the buffers; try a smaller --buffer");
	return fail(err, code, "the kernel refused the BPF programs (%s); -v shows its reasons",
		    strerror(code));
}

static int open_and_load(struct programs *programs, const struct kernel *kernel,
			 const struct topology *topo, struct shared_array *arrays, size_t nr_arrays)
{
	programs->skel = iolat_bpf__open();
	if (!programs->skel)
		return -errno;
	return configure(programs, kernel, topo) ?: load(programs, arrays, nr_arrays);
}

int programs_open(const struct kernel *kernel, const struct topology *topo, uint32_t features,
		  struct shared_array *arrays, size_t nr_arrays, struct programs **out,
		  struct error *err)
{
	struct programs *programs = *out = xcalloc(1, sizeof(*programs));

	programs->features = features;
	if (features & FEATURE_THROTTLE &&
	    !(kernel->throttle_function && allows_fexit(kernel->throttle_function)))
		programs->features &= ~FEATURE_THROTTLE;
	if (!kernel->queues_know_disk)
		programs->features &=
			~(FEATURE_PLUGS | FEATURE_SCSI | FEATURE_NVME | FEATURE_NVME_STATUS);

	int ret = open_and_load(programs, kernel, topo, arrays, nr_arrays);
	static const uint32_t spared[] = { FEATURE_WAITS, FEATURE_DIRTIERS, FEATURE_FILES };

	/* A kernel may allow the block programs, and deny something that only these parts need. */
	for (size_t i = 0; i < ARRAY_SIZE(spared) && ret && !programs->nr_mappings; i++) {
		if (!(programs->features & spared[i]))
			continue;
		iolat_bpf__destroy(programs->skel);
		programs->features &= ~spared[i];
		ret = open_and_load(programs, kernel, topo, arrays, nr_arrays);
	}
	if (ret)
		return load_failure(-ret, err);
	return fill_filter(programs, kernel, topo, err) ?: attach(programs, err);
}

void programs_free(struct programs *programs)
{
	if (!programs)
		return;
	for (size_t i = 0; i < NR_PROGRAMS; i++)
		bpf_link__destroy(programs->attached[i].link);
	for (size_t i = 0; i < programs->nr_mappings; i++)
		munmap(programs->mappings[i].address, programs->mappings[i].size);
	iolat_bpf__destroy(programs->skel);
	free(programs);
}

uint32_t programs_features(const struct programs *programs)
{
	return programs->features;
}

struct light_globals *programs_light_globals(const struct programs *programs)
{
	return &programs->skel->bss->light;
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_fd_by_name(programs->skel->obj, name);
}

uint32_t programs_run_on(const struct programs *programs, const char *name, uint32_t cpu)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(programs->skel->obj, name);
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);

	/* Without the call, records could be read before they are written. */
	if (bpf_prog_test_run_opts(bpf_program__fd(program), &run) && errno != ENXIO) {
		notice("cannot run a BPF program on CPU %u: %m", cpu);
		exit(EXIT_FAILURE);
	}
	return run.retval;
}

void programs_set_tracing(struct programs *programs, bool on)
{
	__atomic_store_n(&programs->skel->bss->tracing, on, __ATOMIC_SEQ_CST);
}

void programs_forget(struct programs *programs, uint16_t dev)
{
	for (size_t i = 0; i < WIRE_TABLE_SIZE; i++) {
		struct wire_device *slot = &programs->skel->bss->devices[i];

		if (slot->devt && slot->index == dev)
			slot->index = WIRE_NO_DEVICE;
	}
}

int programs_file_names_fd(const struct programs *programs)
{
	return bpf_map__fd(programs->skel->maps.file_names);
}

void programs_add_upper(struct programs *programs, uint32_t devt, uint16_t dev)
{
	bpf_map_update_elem(bpf_map__fd(programs->skel->maps.upper_devices), &devt, &dev,
			    BPF_NOEXIST);
}

void programs_set_file_epoch(struct programs *programs, uint32_t epoch)
{
	/* A store would take the cache line from the CPUs that read it. */
	if (programs->skel->bss->file_epoch != epoch)
		programs->skel->bss->file_epoch = epoch;
}

struct sleep_globals *programs_sleep_globals(const struct programs *programs)
{
	return &programs->skel->bss->sleeps;
}

const struct wire_sleeper *programs_sleepers(const struct programs *programs)
{
	return programs->sleepers.address;
}

static struct bpf_link *link_of(const struct programs *programs, const char *name)
{
	for (size_t i = NR_PROGRAMS; i-- > 0;)
		if (!strcmp(program_defs[i].name, name))
			return programs->attached[i].link;
	return NULL;
}

bool programs_is_attached(const struct programs *programs, const char *name)
{
	return link_of(programs, name);
}

void programs_iterate(struct programs *programs, const char *name, char *text, size_t size)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(link_of(programs, name)));
	ssize_t length;

	/* The kernel gives up the CPU after a million objects. */
	do
		length = read(fd, text, size - 1);
	while (length < 0 && errno == EAGAIN);
	text[MAX(length, 0)] = '\0';
}

void programs_add_misses(struct programs *programs, struct loss *loss)
{
	for (size_t i = 0; i < NR_PROGRAMS; i++) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);
		uint64_t *known = &programs->attached[i].misses;

		if (!programs->attached[i].link || program_defs[i].type == NR_BLOCK_EVENTS ||
		    bpf_obj_get_info_by_fd(bpf_program__fd(programs->attached[i].program), &info,
					   &size) ||
		    info.recursion_misses == *known)
			continue;
		loss->missed[program_defs[i].type] += info.recursion_misses - *known;
		loss->types |= BIT(program_defs[i].type);
		*known = info.recursion_misses;
	}
}
