/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands. Each prints its own errors and returns an exit status. */
#pragma once

#include "cmd/options.h"

enum exit_status cmd_trace(const struct options *options);
enum exit_status cmd_demo(const struct options *options);
enum exit_status cmd_check(const struct options *options);
enum exit_status cmd_report(const struct options *options);
enum exit_status cmd_events(const struct options *options);
enum exit_status cmd_ios(const struct options *options);
enum exit_status cmd_export(const struct options *options);
enum exit_status cmd_diff(const struct options *options);
enum exit_status cmd_sweep(const struct options *options);
enum exit_status cmd_sweep_replay(const struct options *options); /* sweep with --replay */
enum exit_status cmd_replay(const struct options *options);
enum exit_status cmd_top(const struct options *options);
