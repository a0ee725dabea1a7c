/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --since, --until, --op, --pid, --comm, --cgroup and --slower-than. */
#pragma once

#include "cmd/options.h"
#include "correlate/filter.h"

/* The spec points into the options. */
int selection_parse(const struct options *options, struct filter_spec *spec, struct error *err);

/* For a live trace: warns of each chosen cgroup to which this machine will charge no I/O. */
void selection_warn_of_cgroups(const struct filter_spec *spec);
