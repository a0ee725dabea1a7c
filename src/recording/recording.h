/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iolat's own files: the event stream, saved. docs/recordings.md defines the format. */
#pragma once

#include "input/source.h"
#include "model/event.h"

struct recorder;

/*
 * Compresses and writes in a thread of its own, so the caller never waits for the disk. While
 * 64 MiB are waiting, whole chunks are dropped. The stream must hold no kernel addresses: see
 * correlate/renumber.h. fd stays the caller's.
 */
struct recorder *recorder_new(int fd);
struct event_sink recorder_sink(struct recorder *recorder);

/*
 * Call it often. It passes on what is half a second old, and notes that the trace has lasted
 * elapsed_ns. Returns 0, or the negative errno of a failed write; nothing is written after that.
 */
int recorder_tick(struct recorder *recorder, uint64_t elapsed_ns);

/* After EV_END. Waits as work_queue_drain() does, and returns how many chunks were dropped. */
uint64_t recorder_drain(struct recorder *recorder, const char *path);

/* Writes the rest, frees the recorder, and returns as recorder_tick() does. */
int recorder_close(struct recorder *recorder);

bool recording_recognise(struct source *src);

/*
 * Sends a whole and valid stream, whatever the file holds, and adds to `input` what was wrong with
 * it. Fails, having sent nothing, if not even the devices can be read, or if needs_ios is set and
 * the recording is of a light trace.
 */
int recording_read(struct source *src, const struct event_sink *sink, struct input_info *input,
		   bool needs_ios, struct error *err);
