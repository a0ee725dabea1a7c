/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs jobs on files in a scratch folder, and judges them by their events and by the files. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libaio.h>
#include <liburing.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "gen.h"
#include "util/clock.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

#define KIB 1024ULL
#define MIB (KIB * KIB)
#define MAX_IOS 200000

static char folder[32];

static struct {
	struct job_info jobs[8];
	struct job_io ios[MAX_IOS];
	struct job_end ends[64];
	size_t nr_jobs, nr_ios, nr_ends;
	struct error err;
} seen;

static void collect(void *ctx, const struct event *ev)
{
	if (ev->type == EV_JOB)
		seen.jobs[seen.nr_jobs++] = *ev->job;
	else if (ev->type == EV_JOB_END)
		seen.ends[seen.nr_ends++] = *ev->job_end;
	else if (ev->type == EV_JOB_IO && seen.nr_ios < MAX_IOS)
		seen.ios[seen.nr_ios++] = *ev->job_io;
}

static const struct event_sink sink = { collect, NULL };

static int start(const char *spec, const char *target, bool consent, struct gen **gen)
{
	struct gen_options options = {
		.specs = &spec, .nr_specs = 1, .target = target, .destroy_data = consent
	};

	seen.nr_jobs = seen.nr_ios = seen.nr_ends = 0;
	*gen = NULL;
	return gen_open(&options, gen, &seen.err)	  ?:
		       gen_prepare(*gen, NULL, &seen.err) ?:
							    gen_start(*gen, &sink, &seen.err);
}

static int finish(struct gen *gen)
{
	while (gen_drain(gen, &sink, UINT64_MAX))
		poll(&(struct pollfd){ .fd = gen_wake_fd(gen), .events = POLLIN }, 1, -1);

	int ret = gen_result(gen, &seen.err);

	gen_free(gen);
	return ret;
}

static int attempt(const char *spec, const char *target, bool consent)
{
	struct gen *gen;
	int ret = start(spec, target, consent, &gen);

	if (!ret)
		return finish(gen);
	gen_free(gen);
	return ret;
}

/* Buffered, so that any file system will do. */
static PRINTF(2, 3) void run(const char *target, const char *fmt, ...)
{
	char spec[512];
	va_list args;

	va_start(args, fmt);
	vsnprintf(spec, sizeof(spec) - 16, fmt, args);
	va_end(args);
	if (*spec != '-')
		stpcpy(spec + strlen(spec), ",direct=0");
	if (attempt(spec, target, true))
		fail_msg("%s: %s", spec, seen.err.text);
}

static void assert_fails(const char *spec, const char *target, bool consent, const char *words)
{
	assert_int_not_equal(attempt(spec, target, consent), 0);
	if (!strstr(seen.err.text, words))
		fail_msg("\"%s\" is not in: %s", words, seen.err.text);
}

static size_t count_op(enum io_op op)
{
	size_t count = 0;

	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++)
		count += io->op == op;
	return count;
}

/* How many of the 512-byte sectors below end were visited exactly `times` times. */
static size_t sectors_visited(uint64_t end, unsigned int times)
{
	AUTO_FREE unsigned int *visits = xcalloc(end / 512, sizeof(*visits));
	size_t count = 0;

	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
		assert_true(io->offset + io->bytes <= end);
		for (uint64_t at = io->offset; at < io->offset + io->bytes; at += 512)
			visits[at / 512]++;
	}
	for (size_t i = 0; i < end / 512; i++)
		count += visits[i] == times;
	return count;
}

static off_t size_of(const char *path)
{
	struct stat st;

	return stat(path, &st) ? -1 : st.st_size;
}

static void put(const char *path, off_t offset, const void *data, size_t bytes)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);

	assert_int_equal(pwrite(fd, data, bytes, offset), bytes);
}

static void get(const char *path, off_t offset, void *data, size_t bytes)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);

	assert_int_equal(pread(fd, data, bytes, offset), bytes);
}

static void every_engine_visits_each_block_once(void **state)
{
	static const char *const engines[] = {
		"psync",
		"sync",
		"mmap",
		"pvsync",
		"pvsync2",
		"posixaio,qd=8",
		"posixaio,qd=8,iodepth_batch=3,iodepth_batch_complete=8",
		"vsync,qd=8,iodepth_batch=4",
		"libaio,qd=8",
		"io_uring,qd=8",
		"io_uring,qd=8,fixedbufs,iodepth_batch=3"
	};

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		uint8_t data[4];

		unlink("f");
		run("f", "randwrite,size=1001k,buffer_pattern=0xc0ffee%02zx,ioengine=%s", i,
		    engines[i]);
		assert_int_equal(seen.nr_ios, 250);
		assert_int_equal(sectors_visited(1000 * KIB, 1), 2000);
		get("f", 999 * KIB, data, 4);
		assert_memory_equal(data, ((uint8_t[]){ 0xc0, 0xff, 0xee, i }), 4);
		for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
			assert_int_equal(io->cookie != 0, seen.jobs[0].async);
			assert_true(io->start_ns <= io->submitted_ns &&
				    io->submitted_ns <= io->reaped_ns);
			assert_int_equal(io->start_ns < io->submitted_ns, seen.jobs[0].async);
		}
	}
}

static void random_order_is_scattered_and_repeats_unless_told_not_to(void **state)
{
	size_t adjacent = 0, rising = 0;

	run("f", "randread,size=16m");
	for (size_t i = 1; i < 4096; i++) {
		adjacent += seen.ios[i].offset == seen.ios[i - 1].offset + 4096;
		rising += seen.ios[i].offset > seen.ios[i - 1].offset;
	}
	assert_in_range(adjacent, 0, 8);
	assert_in_range(rising, 1950, 2150);

	uint64_t first[3] = { seen.ios[0].offset, seen.ios[1].offset, seen.ios[2].offset };

	run("f", "randread,number_ios=3");
	assert_true(seen.ios[0].offset == first[0] && seen.ios[2].offset == first[2]);
	run("f", "randread,number_ios=3,randrepeat=0");
	assert_false(seen.ios[0].offset == first[0] && seen.ios[1].offset == first[1] &&
		     seen.ios[2].offset == first[2]);
	run("f", "randread,size=16m,norandommap");
	assert_in_range(sectors_visited(16 * MIB, 0) / 8, 1400, 1620); /* 1/e of them */
}

static void varying_sizes_cover_the_region_once(void **state)
{
	static const char *const specs[] = { "randrw,bsrange=1k-16k", "write,bsrange=4k-64k",
					     "randwrite,bssplit=4k/50:16k/:64k/" };

	for (size_t i = 0; i < ARRAY_SIZE(specs); i++) {
		run("f", "%s,size=8m,offset=1m", specs[i]);
		assert_int_equal(sectors_visited(9 * MIB, 1), 8 * MIB / 512);
		assert_int_equal(sectors_visited(9 * MIB, 0), MIB / 512);
	}
}

static void a_mix_has_its_share_and_a_cursor_for_each_direction(void **state)
{
	uint64_t next[2] = { 0, 0 };

	run("f", "rw,rwmixwrite=30,bs=512,1k,size=4m");
	assert_in_range(100 * count_op(OP_READ) / seen.nr_ios, 67, 72);
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
		assert_int_equal(io->bytes, io->op == OP_READ ? 512 : 1024);
		assert_int_equal(io->offset, next[io->op]);
		next[io->op] += io->bytes;
	}
	assert_in_range(next[0] + next[1], 4 * MIB - 512, 4 * MIB);
}

static void amounts_end_a_job(void **state)
{
	static const struct {
		const char *options;
		size_t ios;
	} cases[] = {
		{ "size=64k", 16 },
		{ "size=64k,loops=3", 48 },
		{ "size=64k,io_size=160k", 40 },
		{ "size=64k,number_ios=5", 5 },
		{ "size=64k,number_ios=50", 16 },
		{ "number_ios=50", 50 },
		{ "size=50%", 8 },
		{ "size=64k,runtime=100", 16 },
		{ "filesize=64k,size=8k", 2 },
		{ "size=64k,numjobs=3", 48 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		run("f", "read,%s", cases[i].options);
		assert_int_equal(seen.nr_ios, cases[i].ios);
		assert_int_equal(size_of("f"), 64 * KIB);
	}
}

static void clones_can_have_regions_of_their_own(void **state)
{
	run("f", "randwrite,size=64k,numjobs=4,offset_increment=64k,qd=4");
	assert_int_equal(sectors_visited(256 * KIB, 1), 512);
	assert_int_equal(seen.nr_ends, 4);
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
		assert_int_equal(io->offset / (64 * KIB), io->clone);
		for (const struct job_io *other = seen.ios; other < io; other++) {
			assert_int_not_equal(other->cookie, io->cookie);
			assert_int_equal(other->tid == io->tid, other->clone == io->clone);
		}
	}
}

static void a_slow_consumer_loses_nothing(void **state)
{
	struct gen *gen;

	run("f", "read,size=1m");
	assert_int_equal(start("randread,bs=512,number_ios=60000,qd=4,direct=0", "f", false, &gen),
			 0);
	clock_sleep_ns(300 * NS_PER_MS);
	assert_int_equal(finish(gen), 0);
	assert_int_equal(seen.nr_ios, 60000);
}

static void stopping_ends_every_kind_of_wait(void **state)
{
	static const char *const waits[] = { "read,startdelay=1h,direct=0", "read,rate=1,direct=0",
					     "read,thinktime=1h,runtime=2h,direct=0" };

	run("f", "read,size=1m");
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		struct gen *gen;

		assert_int_equal(start(waits[i], "f", false, &gen), 0);
		clock_sleep_ns(20 * NS_PER_MS);
		gen_stop(gen);
		assert_int_equal(finish(gen), 0);
		assert_in_range(seen.nr_ios, 0, 1);
	}
}

static void rates_and_pauses_hold_a_job_back(void **state)
{
	run("f", "read,size=80k,rate_iops=500");
	for (size_t i = 0; i < 20; i++)
		assert_true(seen.ios[i].start_ns >= seen.ends[0].start_ns + i * 2 * NS_PER_MS);
	run("f", "read,size=80k,rate=2000k");
	assert_true(seen.ios[19].start_ns >= seen.ends[0].start_ns + 38 * NS_PER_MS);
	run("f",
	    "read,size=80k,qd=4,thinktime=3ms,thinktime_spin=1ms,thinktime_blocks=5,thinktime_blocks_type=issue");
	for (size_t i = 5; i < 20; i += 5)
		assert_true(seen.ios[i].start_ns >= seen.ios[i - 1].reaped_ns + 3 * NS_PER_MS);
}

static void the_ramp_is_marked_and_adds_to_the_amount(void **state)
{
	size_t counted = 0;

	run("f", "read,size=40k,ramp_time=30ms,rate_iops=1000");
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
		counted += !io->ramp;
		assert_int_equal(io->ramp, io->start_ns < seen.ends[0].start_ns);
	}
	assert_int_equal(counted, 10);
	assert_true(seen.nr_ios > 10);
}

static void the_queue_follows_its_limits(void **state)
{
	run("f", "read,size=256k,qd=8");
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++)
		assert_int_equal(io->depth, MIN(io->offset / 4096 + 1, 8));
	run("f", "read,size=256k,qd=8,iodepth_low=4");
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++)
		assert_int_equal(io->depth, io->offset < 32 * KIB ? io->offset / 4096 + 1 :
								    5 + io->offset / 4096 % 4);
	run("f", "read,size=256k,qd=8,iodepth_batch=4,iodepth_batch_complete=4");
	for (size_t i = 1; i < 64; i++)
		assert_int_equal(seen.ios[i].submitted_ns == seen.ios[i - 1].submitted_ns,
				 i % 4 != 0);
}

static void syncs_follow_the_writes(void **state)
{
	run("f", "write,size=64k,fdatasync=4,qd=8,ioengine=vsync");
	assert_int_equal(seen.nr_ios, 19);
	for (size_t i = 0; i < 19; i++)
		assert_int_equal(seen.ios[i].op, i % 5 == 4 ? OP_FLUSH : OP_WRITE);
	run("f", "write,size=64k,end_fsync=1");
	assert_int_equal(count_op(OP_FLUSH), 1);
	run("f", "read,size=64k,fsync=1,end_fsync=1");
	assert_int_equal(count_op(OP_FLUSH), 0);
}

static void files_are_named_shared_out_and_deleted(void **state)
{
	run(".", "write,name=a/b,size=96k,nrfiles=3,numjobs=2,openfiles=1,fsync_on_close=1");
	assert_int_equal(size_of("a_b.0.0"), 32 * KIB);
	assert_int_equal(size_of("a_b.1.2"), 32 * KIB);
	assert_int_equal(count_op(OP_WRITE), 48);
	assert_int_equal(count_op(OP_FLUSH), 6);

	run(".", "read,filename_format=x$filenum,filesize=8k,nrfiles=2,unlink=1,create_on_open=1");
	assert_int_equal(seen.nr_ios, 4);
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(seen.ios[i].target, i % 2);
	assert_int_equal(size_of("x0"), -1);

	run(NULL, "write,filename=p:q\\:r,size=16k");
	assert_true(size_of("p") == 8 * KIB && size_of("q:r") == 8 * KIB);
}

static void a_stonewall_waits_for_all_before_it(void **state)
{
	uint64_t ended = 0, began = UINT64_MAX;

	run("f", "--size=40k --name=a --rate_iops=400 --name=b --name=c --stonewall --name=d");
	for (const struct job_io *io = seen.ios; io < seen.ios + seen.nr_ios; io++) {
		if (io->job < 2)
			ended = MAX(ended, io->reaped_ns);
		else
			began = MIN(began, io->start_ns);
	}
	assert_int_equal(seen.nr_ios, 40);
	assert_true(began >= ended);
	assert_true(seen.jobs[1].group == 0 && seen.jobs[2].group == 1 && seen.jobs[3].group == 1);
}

static size_t zeros_in(const char *path)
{
	uint8_t data[8192];
	size_t count = 0;

	get(path, 0, data, sizeof(data));
	for (size_t i = 0; i < sizeof(data); i++)
		count += !data[i];
	return count;
}

static void data_is_as_asked(void **state)
{
	uint8_t data[8192];

	run("f", "write,size=8k");
	get("f", 0, data, sizeof(data));
	assert_memory_not_equal(data, data + 4096, 512);
	assert_in_range(zeros_in("f"), 0, 100);
	run("f", "write,size=8k,buffer_compress_percentage=75");
	assert_in_range(zeros_in("f"), 6144, 6200);
	run("f", "write,size=8k,zero_buffers");
	assert_int_equal(zeros_in("f"), 8192);
}

static void verify_names_the_first_bad_offset(void **state)
{
	static const char *const sums[] = { "crc32c", "crc32",	"crc64", "md5",
					    "sha1",   "sha256", "sha512" };
	uint8_t sector[512];

	for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
		AUTO_FREE char *check =
			xasprintf("read,bs=64k,size=1m,direct=0,verify=%s", sums[i]);

		run("f", "randwrite,size=1m,bsrange=512-8k,qd=4,loops=2,verify=%s", sums[i]);
		assert_int_equal(count_op(OP_READ), count_op(OP_WRITE));
		assert_int_equal(sectors_visited(MIB, 4), 2048);
		assert_int_equal(attempt(check, "f", false), 0);

		get("f", 300 * KIB, sector, sizeof(sector));
		put("f", 301 * KIB, sector, sizeof(sector));
		assert_fails(check, "f", false,
			     "at offset 308224 of f: it holds data that was written to another");
		sector[511] ^= 1;
		put("f", 300 * KIB, sector, sizeof(sector));
		assert_fails(check, "f", false, "at offset 307200 of f: the checksum is wrong");
	}
	run("f", "randrw,size=1m,norandommap,numjobs=3,qd=4,bsrange=1k-16k,verify=crc32c");
	assert_true(count_op(OP_READ) > count_op(OP_WRITE));
}

/* A read of a block that the pass did not write would fail. */
static void verify_repeats_every_shape_of_job(void **state)
{
	static const char *const shapes[] = {
		"write:12k,bsrange=512-8k",
		"rw:4k",
		"randwrite:3,bsrange=512-8k",
		"randwrite:3,rw_sequencer=identical",
		"randrw,percentage_random=40,70,bs=4k,12k",
		"randwrite,random_distribution=zipf:0.8,bsrange=4k-64k",
		"randwrite,random_distribution=zoned:50/99:50/1,ba=512",
		"randwrite,rate_iops=100k,rate_process=poisson",
	};
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		unlink("f");
		run("f", "%s,size=301k,offset=8k,loops=2,randseed=1,ramp_time=1ms,verify=crc32c",
		    shapes[i]);
		assert_true(count_op(OP_WRITE) && count_op(OP_READ));
		assert_true(!stat("f", &st) && (uint64_t)st.st_size <= 309 * KIB);
	}
}

static void a_file_that_shrinks_fails_the_job(void **state)
{
	static const char *const engines[] = { "psync",	   "vsync", "libaio",
					       "io_uring", "mmap",  "posixaio" };

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		AUTO_FREE char *spec =
			xasprintf("read,size=64k,startdelay=50ms,direct=0,ioengine=%s", engines[i]);
		struct gen *gen;

		assert_int_equal(start(spec, "f", true, &gen), 0);
		assert_int_equal(truncate("f", 8192), 0);
		assert_int_not_equal(finish(gen), 0);
		assert_non_null(strstr(seen.err.text, "reading 4096 bytes at offset 8192 of f"));
		assert_int_equal(seen.nr_ios, 3);
		assert_int_not_equal(seen.ios[2].error, 0);
	}
}

/* These stand in for the libraries' functions, so that a test can have the kernel do less. */
static uint32_t max_transfer_bytes = UINT32_MAX;

int io_submit(io_context_t ctx, long nr, struct iocb *ios[])
{
	for (long i = 0; i < nr; i++)
		ios[i]->u.c.nbytes = MIN(ios[i]->u.c.nbytes, max_transfer_bytes);

	long taken = syscall(SYS_io_submit, ctx, nr, ios);

	return taken < 0 ? -errno : taken;
}

int io_uring_submit(struct io_uring *ring)
{
	for (unsigned int i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++) {
		struct io_uring_sqe *sqe = &ring->sq.sqes[i & ring->sq.ring_mask];

		sqe->len = MIN(sqe->len, max_transfer_bytes);
	}
	return io_uring_submit_and_wait(ring, 0);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t writev(int fd, const struct iovec *vector, int count)
{
	if (vector->iov_len > max_transfer_bytes)
		return write(fd, vector->iov_base, max_transfer_bytes);
	if (count > 1 && vector[1].iov_len > max_transfer_bytes)
		count = 1;
	return syscall(SYS_writev, fd, vector, count);
}

static void short_transfers_are_finished_and_counted(void **state)
{
	static const char *const engines[] = {
		"vsync,qd=8,iodepth_batch=4",
		"libaio",
		"libaio,qd=8,iodepth_batch=3,iodepth_batch_complete=8",
		"io_uring,qd=8,fsync=4",
		"io_uring,qd=8,fixedbufs,iodepth_batch=4,iodepth_batch_complete=0",
	};

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		unlink("f");
		max_transfer_bytes = 1536;
		run("f", "write,size=256k,verify=crc32c,ioengine=%s", engines[i]);
		max_transfer_bytes = UINT32_MAX;
		assert_int_equal(sectors_visited(256 * KIB, 2), 512);
		assert_int_equal(count_op(OP_WRITE), 64);
		assert_int_equal(seen.ends[0].short_ios[1], 2 * 64);
		assert_int_equal(seen.ends[0].short_ios[0], seen.jobs[0].async ? 2 * 64 : 0);
		assert_int_equal(attempt("read,size=256k,direct=0,verify=crc32c", "f", false), 0);
	}
}

static void existing_data_needs_consent(void **state)
{
	static const char *const specs[] = { "write,bs=4,size=4,direct=0", "read,size=1m,direct=0",
					     "read,bs=4,size=4,unlink=1,direct=0",
					     "rw,rwmixread=100,bs=4,size=4,direct=0" };
	char data[9] = "";

	put("f", 0, "precious", 8);
	for (size_t i = 0; i < ARRAY_SIZE(specs); i++)
		assert_fails(specs[i], "f", false, "--destroy-data");
	assert_int_equal(link("f", "write.0.0"), 0);
	assert_fails(specs[0], ".", false, "write.0.0 is a file with 8 B of data");
	assert_int_equal(size_of("f"), 8);

	run("f", "read,size=1m");
	get("f", 0, data, 8);
	assert_string_equal(data, "precious");
}

static void odd_targets_are_refused_and_nothing_is_made(void **state)
{
	const char *spec = "write,size=4k,direct=0";

	assert_int_equal(symlink("gone", "dangling") | symlink("/dev/iolat-none", "todev"), 0);
	assert_int_equal(mkfifo("fifo", 0600), 0);
	assert_fails(spec, "dangling", true, "which does not exist");
	assert_fails(spec, "todev", true, "no such device");
	assert_fails(spec, "/dev/iolat-none", true, "no such device");
	assert_fails(spec, "/dev/shm/../iolat-none/x", true, "no such device");
	assert_fails(spec, "fifo", true, "neither a block device nor an ordinary file");
	assert_fails(spec, "no/such", true, "no: no such folder");
	assert_fails(spec, NULL, true, "needs a TARGET");
	assert_fails("write", "new", true, "give size=");
	assert_fails("write,size=1p", "new", true, "free");
	assert_fails("write,size=1k,direct=0", "new", true, "less than one block");
	assert_fails("trim,size=1m", "new", true, "not a block device");
	assert_true(size_of("gone") < 0 && size_of("new") < 0 && size_of("/dev/iolat-none") < 0);
}

static bool on_third_call(void)
{
	static int calls;

	return ++calls == 3;
}

static void a_cancelled_layout_leaves_no_file(void **state)
{
	const char *spec = "read,size=8m,direct=0";
	struct gen *gen;

	assert_int_equal(
		gen_open(&(struct gen_options){ .specs = &spec, .nr_specs = 1, .target = "f" },
			 &gen, &seen.err),
		0);
	assert_int_equal(gen_prepare(gen, on_third_call, &seen.err), -EINTR);
	gen_free(gen);
	assert_int_equal(size_of("f"), -1);
}

static int enter_folder(void **state)
{
	snprintf(folder, sizeof(folder), "/tmp/iolat-test.XXXXXX");
	return !mkdtemp(folder) || chdir(folder) || !freopen("/dev/null", "r", stdin);
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static int remove_folder(void **state)
{
	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define TEST(fn) cmocka_unit_test_setup_teardown(fn, enter_folder, remove_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_engine_visits_each_block_once),
		TEST(random_order_is_scattered_and_repeats_unless_told_not_to),
		TEST(varying_sizes_cover_the_region_once),
		TEST(a_mix_has_its_share_and_a_cursor_for_each_direction),
		TEST(amounts_end_a_job),
		TEST(clones_can_have_regions_of_their_own),
		TEST(a_slow_consumer_loses_nothing),
		TEST(stopping_ends_every_kind_of_wait),
		TEST(rates_and_pauses_hold_a_job_back),
		TEST(the_ramp_is_marked_and_adds_to_the_amount),
		TEST(the_queue_follows_its_limits),
		TEST(syncs_follow_the_writes),
		TEST(files_are_named_shared_out_and_deleted),
		TEST(a_stonewall_waits_for_all_before_it),
		TEST(data_is_as_asked),
		TEST(verify_names_the_first_bad_offset),
		TEST(verify_repeats_every_shape_of_job),
		TEST(a_file_that_shrinks_fails_the_job),
		TEST(short_transfers_are_finished_and_counted),
		TEST(existing_data_needs_consent),
		TEST(odd_targets_are_refused_and_nothing_is_made),
		TEST(a_cancelled_layout_leaves_no_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
