/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat check: tries everything that a trace would, and says what works. */
#include <sys/utsname.h>

#include "cmd/commands.h"
#include "loader.h"
#include "os/cgroup.h"
#include "os/sysfs.h"

static const struct {
	enum trace_feature feature;
	const char *name, *if_missing;
} features[] = {
	{ FEATURE_FILES, "files", "this kernel's pages or inodes are of an unknown kind" },
	{ FEATURE_DIRTIERS, "dirtiers",
	  "they need files, and the tracepoint writeback_dirty_folio" },
	{ FEATURE_WAITS, "waits", "they need the scheduler's tracepoints, and x86-64 or arm64" },
	{ FEATURE_PLUGS, "plug counts", "this kernel has no plug tracepoints" },
	{ FEATURE_THROTTLE, "throttle waits", "they need fexit programs and Linux 6.1 or later" },
	{ FEATURE_SCSI, "SCSI phases", "the SCSI driver is not loaded" },
	{ FEATURE_SCSI_STATUS, "SCSI statuses", "they need the SCSI driver, with its BTF" },
	{ FEATURE_NVME, "NVMe phases", "the NVMe driver is not loaded" },
	{ FEATURE_NVME_STATUS, "NVMe statuses", "they need the NVMe driver, with its BTF" },
};

static void row(const char *name, bool works, const char *why_not)
{
	printf("%-16s %s%s\n", name, works ? "yes" : "no: ", works ? "" : why_not);
}

enum exit_status cmd_check(const struct options *options)
{
	struct loader_options everything = { .plugs = true, .all_drivers = true };
	struct loader_options light = { .light = true };
	AUTO_CLOSE int cgroups = cgroup_open_root();
	CLEANUP(topology_free) struct topology no_devices = { 0 };
	struct loader *loader = NULL;
	struct utsname uts;
	struct error err;

	if (!uname(&uts))
		printf("%-16s %s\n", "kernel", uts.release);
	row("BTF", sysfs_has("/sys/kernel/btf", "vmlinux"), "it needs CONFIG_DEBUG_INFO_BTF=y");

	int ret = loader_open(&no_devices, &everything, &loader, &err);

	row("block tracing", !ret, err.text);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		row(features[i].name, !ret && (loader_features(loader) & features[i].feature),
		    ret ? "they need block tracing" : features[i].if_missing);
	loader_free(loader);
	loader = NULL;
	row("light tracing", !loader_open(&no_devices, &light, &loader, &err), err.text);
	loader_free(loader);
	row("cgroup paths", cgroups >= 0, "they need a mounted cgroup hierarchy");
	row("process IDs", sysfs_has("/proc/self/ns", "pid"),
	    "without /proc they are the host's, even in a container");
	row("new disks", !access("/sys/block", R_OK), "they are found in /sys/block");
	row("demo", !access("/dev/loop-control", W_OK), "it needs root and the loop driver");
	return ret ? EXIT_FAILED : EXIT_DONE;
}
