/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fio's iolog files. */
#include <assert.h>

#include "gen/replay/iolog.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_io(void *ctx, const char *file, const struct traced_io *io)
{
	assert(*file && io->start_ns < MAX_FILE_TIME_NS && io->offset <= INT64_MAX);
	assert(io->bytes || io->op == OP_FLUSH);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct source *src = NULL;
	struct error err;

	if (!source_open_memory("the log", data, size, &src, &err) && iolog_recognise(src))
		iolog_read(src, &(struct iolog){ .take = check_io }, &err);
	source_free(src);
	return 0;
}
