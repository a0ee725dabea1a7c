/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells from the functions on a sleeping task's stack what it is waiting for. */
#pragma once

#include "model/wait.h"

/* A kernel function, with what the rules say about it. */
struct frame {
	char name[sizeof(((struct sleep *)0)->frame)];
	uint16_t traits;
	uint8_t cause; /* enum wait_cause, if the traits say that it names one */
	uint8_t call;  /* enum wait_call, or CALL_OTHER */
};

/* `symbol` is as the kernel prints it: "name.isra.0+0x1c/0x90 [module]". */
struct frame frame_from_symbol(const char *symbol);

/* The frames of each stack start with the innermost. */
struct sleep_evidence {
	const struct frame *const *frames, *const *waker_frames;
	size_t nr_frames, nr_waker_frames;
	bool iowait;
	bool submitting; /* the task is inside submit_bio() */
	bool kernel_thread;
	bool queued_read, queued_direct_write; /* its last bio, if it has not slept since */
	bool device_guessed;		       /* the device is only the one that it used last */
};

/*
 * Sets the cause, role and frame, and the call if that is CALL_OTHER and the stack shows it.
 * Returns false if the sleep is not for the device after all.
 */
bool classify_sleep(const struct sleep_evidence *evidence, struct sleep *sleep);
