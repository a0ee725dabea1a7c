/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a SPEC, a command line or a job file to resolved options. No target is involved. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "gen/config/options.h"
#include "gen/config/value.h"
#include "gen/data.h"
#include "gen/engines/engine.h"

#undef fail /* cmocka has its own */
#include <cmocka.h>

#define DEFAULT_NS (10 * NS_PER_S)

static struct job_config job_config;
static struct notes notes;
static struct job_options jobs[4];
static struct error err;

static void forget(void)
{
	job_config_free(&job_config);
	notes_free(&notes);
	notes.ignored[0] = '\0';
}

static int resolve_all(void)
{
	struct job_options *job = jobs;
	int ret = 0;

	for (size_t i = 0; !ret && i < job_config.nr_sections; i++)
		if (!job_config.sections[i].global)
			ret = options_resolve(&job_config, &job_config.sections[i], DEFAULT_NS,
					      job++, &notes, &err);
	return ret;
}

static int try_spec(const char *text)
{
	forget();
	return job_config_read_spec(&job_config, text, &err) ?: resolve_all();
}

static const struct job_options *spec(const char *text)
{
	if (try_spec(text))
		fail_msg("%s: %s", text, err.text);
	return jobs;
}

static void save(const char *path, const char *text, size_t bytes)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, text, bytes), bytes);
}

static int try_bytes(const char *text, size_t bytes)
{
	forget();
	save("sub/j.fio", text, bytes);
	return job_config_read_job_file(&job_config, "sub/j.fio", &err) ?: resolve_all();
}

static const struct job_options *file(const char *text)
{
	if (try_bytes(text, strlen(text)))
		fail_msg("%s: %s", text, err.text);
	return jobs;
}

static void assert_says(const char *text, const char *words)
{
	if (!strstr(text, words))
		fail_msg("\"%s\" is not in: %s", words, text);
}

static void sizes_are_read_as_fio_reads_them(void **state)
{
	static const struct {
		const char *text;
		uint64_t by_1024, by_1000;
	} cases[] = {
		{ "4k", 4096, 4000 },
		{ "4KB", 4096, 4000 },
		{ "4Ki", 4096, 4000 },
		{ "4KiB", 4000, 4096 },
		{ "0x1000", 4096, 4096 },
		{ "1.5k", 1536, 1500 },
		{ "8 k", 8192, 8000 },
		{ "512b", 512, 512 },
		{ "2*4096", 8192, 8192 },
		{ "1p", 1ULL << 50, 1000000000000000 },
		{ "(1m - 4k) / 2 + 1", 522241, 498001 },
	};
	static const char *const junk[] = { "",
					    "k",
					    "-1",
					    "4q",
					    "4kk",
					    "1.1",
					    "4k-1",
					    "1/0",
					    "(1-2)",
					    "(1",
					    "9223372036854775808",
					    "0xffffffffffffffffff",
					    "8192p",
					    "1p*1p",
					    "$nope",
					    "(((((((((((((((((1)))))))))))))))))" };
	struct value_units binary = { .kb_base = 1024 }, decimal = { .kb_base = 1000 };
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(value_number(cases[i].text, &binary, &value));
		assert_int_equal(value, cases[i].by_1024);
		assert_true(value_number(cases[i].text, &decimal, &value));
		assert_int_equal(value, cases[i].by_1000);
	}
	for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
		if (value_number(junk[i], &binary, &value))
			fail_msg("took %s", junk[i]);
	assert_true(value_number("2*$pagesize", &binary, &value));
	assert_int_equal(value, 2 * getpagesize());
}

static void patterns_are_bytes_in_the_order_written(void **state)
{
	uint8_t bytes[16];

	assert_int_equal(value_bytes("0xdeadbeef0x123\"a b\"258", bytes, sizeof(bytes)), 11);
	assert_memory_equal(bytes,
			    "\xde\xad\xbe\xef\x01\x23"
			    "a b\x02\x01",
			    11);
	assert_int_equal(value_bytes("%o", bytes, sizeof(bytes)), 0);
	assert_int_equal(value_bytes("0x010203", bytes, 2), 0);
}

static void a_spec_reaches_the_block_layer_by_default(void **state)
{
	const struct job_options *job = spec("randwrite,bs=4k,qd=4");

	assert_true(job->direct && job->time_based && job->pattern->random);
	assert_ptr_equal(job->engine, &libaio_engine);
	assert_int_equal(job->runtime_ns, DEFAULT_NS);
	assert_ptr_equal(spec("read")->engine, &psync_engine);
	assert_true(spec("read,runtime=3")->time_based);
	assert_false(spec("read,runtime=3,size=1g")->time_based);
	assert_int_equal(spec("read,io_size=1g")->runtime_ns, 0);
	assert_int_equal(spec("read,number_ios=5")->runtime_ns, 0);
	assert_int_equal(spec("read,size=1g,time_based")->runtime_ns, DEFAULT_NS);
	assert_false(spec("read,buffered=1")->direct);
	assert_int_equal(notes.count, 0);
}

static void job_files_and_command_lines_keep_fios_defaults(void **state)
{
	for (int i = 0; i < 2; i++) {
		const struct job_options *job =
			i ? spec("--name=a --runtime=3") : file("[a]\nruntime=3");

		assert_false(job->direct || job->time_based);
		assert_ptr_equal(job->engine, &psync_engine);
		assert_string_equal(job->pattern->name, "read");
	}
}

static void lists_run_read_write_trim(void **state)
{
	static const struct {
		const char *text;
		uint32_t bs[NR_DIRECTIONS];
	} cases[] = {
		{ "rw,bs=1k,8k,qd=2", { 1024, 8192, 8192 } },
		{ "rw,bs=,8k,qd=2", { 4096, 8192, 8192 } },
		{ "rw,bs=8k,,qd=2", { 8192, 4096, 4096 } },
		{ "rw, bs = 1k, 2k, 3k, qd = 2", { 1024, 2048, 3072 } },
		{ "rw,bs=1k-8k,iodepth=2", { 1024, 8192, 8192 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct job_options *job = spec(cases[i].text);

		assert_int_equal(job->depth, 2);
		for (enum direction dir = 0; dir < NR_DIRECTIONS; dir++)
			assert_int_equal(job->bs[dir].max, cases[i].bs[dir]);
	}
	assert_int_equal(CPU_COUNT(&spec("read,cpus_allowed=0,0-0,qd=2")->cpus), 1);
	assert_true(spec("read,bssplit=4k/50:8k/:16k")->bs[DIR_READ].splits[2].percent == 25);
	assert_int_equal(spec("read,percentile_list=99.9:50:50")->percentiles[1], 99900000);
}

static void times_are_what_the_person_meant(void **state)
{
	assert_int_equal(spec("read,runtime=30sec")->runtime_ns, 30 * NS_PER_S);
	assert_int_equal(spec("read,runtime=2min")->runtime_ns, 120 * NS_PER_S);
	assert_int_equal(spec("read,thinktime=10")->think_ns, 10 * NS_PER_US);
	assert_int_equal(spec("read,thinktime=10k")->think_ns, 10240 * NS_PER_US);
	assert_int_equal(spec("read,startdelay=2s-1")->min_delay_ns, NS_PER_S);
}

static void surprises_get_a_note(void **state)
{
	static const char *const cases[][2] = {
		{ "read,thinktime=1m", "is 60 s" },
		{ "read,thinktime=10k",
		  "is 10.24 ms, as old guides mean it; today's fio drops the k and reads 10 us" },
		{ "read,continue_on_error=all", "stops all jobs" },
		{ "-threads=8", "numjobs gives" },
		{ "read,qd=4,ioengine=posixaio", "one at a time" },
		{ "read,ss=iops:1%", "without each other" },
		{ "read,ss=iops:1%,ss_dur=30", "before its steady state can be judged" },
		{ "read,size=1GiB", "counts in thousands" },
		{ "read,qd=16,ioengine=psync", "the depth is 1, not 16; use ioengine=libaio" },
		{ "trim,qd=4", "the depth is 1, not 4" },
		{ "read,qd=4,direct=0", "inside the submit call" },
		{ "write,bs=64k,", "leaves writes at their default" },
		{ "randread,ba=512", "norandommap is on" },
		{ "--time_based", "needs a runtime" },
		{ "read,time_based,number_ios=5", "number_ios has no effect" },
		{ "read,thread=0", "always acts as with thread=1" },
		{ "write,allow_mounted_write=1", "always acts as with allow_mounted_write=0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		spec(cases[i][0]);
		assert_int_equal(notes.count, 1);
		assert_says(notes.lines[0], cases[i][1]);
	}
	spec("read,gtod_reduce=1,write_bw_log=x,gtod_reduce=1,random_distribution=random");
	assert_string_equal(notes.ignored, "gtod_reduce write_bw_log ");
}

/* The second of each pair is a near miss, which iolat runs as fio does. */
static void each_difference_from_fio_gets_a_note(void **state)
{
	static const char *const cases[][3] = {
		{ "read,io_size=1m,loops=2", "read,size=1m,loops=2", "io_size x loops" },
		{ "read,size=1m,ramp_time=1", "read,ramp_time=1", "after ramp_time" },
		{ "read:4k,size=1m", "read:4k,io_size=1m", "once over its region" },
		{ "randread:4,size=1m", "randread:1,size=1m", "follows on" },
		{ "read,ioengine=posixaio,prio=1", "read,prio=1", "share the C library's threads" },
		{ "write,ioengine=posixaio,fdatasync=1", "write,ioengine=posixaio,fsync=1",
		  "full fsync" },
		{ "read,ss=bw:1m,ss_dur=2,numjobs=2", "read,ss=bw:1m,ss_dur=2", "fio judges each" },
		{ "read,rate=1m,rate_iops=9", "read,rate=1m", "both apply" },
		{ "read,bsrange=4k-8k,rate_iops=9", "rw,bs=4k,8k,rate_iops=9", "of any size" },
		{ "write,fsync=1,qd=2", "write,fsync=1,ioengine=libaio", "blocking call" },
		{ "rw,fsync=1", "read,fsync=1", "every Nth write" },
		{ "write,fsync=1,qd=2,ioengine=io_uring", "write,fsync=1", "every Nth write" },
		{ "write,fsync=1,nrfiles=2", "write,nrfiles=2", "last written" },
		{ "write,fsync=1,end_fsync=1", "write,end_fsync=1", "include those of end_fsync" },
		{ "read,verify=md5", "read,verify=0", "format of its own" },
		{ "write,verify=md5", "write,verify=md5,size=1m", "after runtime" },
		{ "write,verify=md5,size=1m,direct=0", "write,direct=0", "syncs the file" },
		{ "write,verify=md5,io_size=1m", "write,io_size=1m", "once for each write" },
		{ "read,qd=4,iodepth_batch_complete=0",
		  "read,qd=4,iodepth_batch_complete=0,iodepth_batch_complete_max=4", "polls" },
		{ "read,qd=4,ioengine=vsync", "read,qd=4,ioengine=vsync,iodepth_batch=4",
		  "vsync's depth" },
		{ "read,allrandrepeat=0", "read,randrepeat=0,allrandrepeat", "is randrepeat=0" },
		{ "read,numjobs=2,filename_format=f", "read,numjobs=2,filename_format=f$jobnum",
		  "share files" },
		{ "--numjobs=2", "--numjobs=2 --group_reporting --thread", "reported together" },
		{ "--startdelay=1 --group_reporting", "--startdelay=1", "joint rates" },
		{ "--ioengine=io_uring --iodepth=6", "--ioengine=io_uring --iodepth=8",
		  "power of two" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		spec(cases[i][0]);
		assert_int_equal(notes.count, 1);
		assert_says(notes.lines[0], cases[i][2]);
		spec(cases[i][1]);
		assert_int_equal(notes.count, 0);
	}
}

static void a_bad_spec_names_its_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "starts with a pattern" },
		{ "bs=4k", "starts with a pattern" },
		{ "randwirte,bs=4k", "did you mean randwrite?" },
		{ "read,iodpeth=4", "did you mean iodepth?" },
		{ "read,BS=4k", "did you mean bs?" },
		{ "read,bs", "bs needs a value" },
		{ "read,bs=0", "expected 1 to 1073741824" },
		{ "read,qd=32769", "expected 1 to 32768" },
		{ "read,thinktime=10g", "thinktime=10g: expected a time" },
		{ "read,runtime=10k", "runtime=10k: expected a time" },
		{ "read,direct=true", "expected 0 or 1" },
		{ "read,size=101%", "0% to 100%" },
		{ "read,size=0", "expected at least 1" },
		{ "read,bs=1,2,3,4", "at most three values" },
		{ "read,bssplit=4k/50:8k/20", "add up to 100" },
		{ "read,ioengine=windowsaio", "iolat DEV -- fio" },
		{ "read,zonemode=zbd",
		  "zonemode, which changes the I/O; trace fio itself: iolat DEV -- fio" },
		{ "read,ioengine=libaio,fixedbufs", "needs ioengine=io_uring" },
		{ "read,cpus_allowed=1023", "asks for CPU 1023" },
		{ "read,bs=1g,qd=32768", "of memory" },
		{ "--readonly --rw=randrw", "readonly forbids" },
		{ "-runtme=1000", "did you mean runtime?" },
		{ "-numjobs1", "did you mean numjobs?" },
		{ "-numjobs=1-runtime=1000", "expected a whole number" },
		{ "-si=1", "could be size or significant_figures" },
		{ "--sqthread_poll 2", "\"2\" is not an option" },
		{ "sudo taskset -c 1 fio --bs=4k", "\"sudo taskset -c 1\" belongs before iolat" },
		{ "--name='a", "never closed" },
		{ "fio job.fio", "as a job file it cannot be read" },
		{ "fio --bs=4k | tee log", "is for a shell" },
		{ "fio --bs=4k \\\n> log", "is for a shell" },
		{ "fio --bs=4k --output", "--output needs a value" },
		{ "fio --section=a", "no job file on the line" },
		{ "read:-4k", "the bytes to skip forwards" },
		{ "randread,random_distribution=zipf:-1", "expected a theta" },
		{ "randread,random_distribution=zipf:nan", "expected a theta" },
		{ "randread,random_distribution=pareto:1", "between 0 and 1" },
		{ "randread,random_distribution=pareto:0", "between 0 and 1" },
		{ "randread,random_distribution=normal:10:2", "a centre from 0 to 1" },
		{ "randread,random_distribution=zoned:60/10:30/90", "share 100%" },
		{ "randread,random_distribution=zoned", "share 100%" },
		{ "randread,random_distribution=gauss", "it has: random zipf" },
		{ "read,ss=iops", "a limit after the criterion" },
		{ "read,ss=bw:%", "a limit such as" },
		{ "read,ss_dur=1500ms", "whole seconds" },
		{ "read,prio=8", "expected 0 to 7" },
		{ "read,nice=20", "-20 to 19" },
		{ "read,numa_mem_policy=bind", "nodes after the policy" },
		{ "read,numa_cpu_nodes=host", "expected NUMA nodes" },
		{ "read,hipri,ioengine=libaio", "hipri needs" },
		{ "read,idle-prof=calibrate", "it has: system percpu" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_not_equal(try_spec(cases[i][0]), 0);
		assert_says(err.text, cases[i][1]);
	}
}

static void a_pasted_command_line_is_understood(void **state)
{
	spec("sudo fio -direct=1 --bs 8k \\\n --name=\"two words\" -runtim=7 --numjob=2 -gr \\ "
	     "--zero_buffer --name=global --size=1m --name b --ioengine=io_uring --sqthread_poll --eta-newline=1");
	assert_int_equal(job_config.nr_jobs, 2);
	assert_string_equal(jobs[0].name, "two words");
	assert_true(jobs[0].runtime_ns == 7 * NS_PER_S && jobs[0].numjobs == 2);
	assert_true(jobs[0].group_reporting && jobs[0].zero_buffers && !jobs[0].size.bytes);
	assert_true(jobs[1].direct && jobs[1].bs[DIR_READ].min == 8192 && jobs[1].sqthread_poll);
	assert_true(jobs[1].size.bytes == 1 << 20 && jobs[1].numjobs == 1);
}

static void a_line_is_found_behind_its_prompt_and_typography(void **state)
{
	static const char *const lines[] = {
		"$ fio --bs=8k --name=a",
		"$ fio \\\n> --bs=8k\\\r\n  >   --name=a",
		"--bs 8k --name a # fio --bs 4k",
		"`fio --bs=8k --time_based 0 --name=\u201ca\u201d;`",
		"# sudo time ./fio --bs=8k --name=a # 8 KiB, --bs=4k",
		"[root@db-1 ~]# fio -bs=8k -name=a \\",
		"me@host:/mnt$\u00a0fio\u00a0--bs=8k\u00a0--name=a",
		"fio \u2013bs=8k \u2014name a --output=x --output-format json",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		assert_int_equal(spec(lines[i])->min_bs, 8192);
		assert_string_equal(jobs[0].name, "a");
		assert_true(job_config.nr_jobs == 1 && !notes.count && !*notes.ignored);
	}
}

static void a_line_gives_defaults_to_its_job_files(void **state)
{
	file("[a]\nruntime=1\n[b]\n[global]\nbs=8k\n[c]\n");
	spec("fio --runtime 30 sub/j.fio --name=d --bs=1m");
	assert_int_equal(job_config.nr_jobs, 4);
	assert_true(jobs[0].min_bs == 1 << 20 && jobs[0].runtime_ns == 30 * NS_PER_S);
	assert_true(jobs[1].runtime_ns == NS_PER_S && !jobs[1].stonewall);
	assert_true(jobs[2].runtime_ns == 30 * NS_PER_S && jobs[2].min_bs == 4096);

	spec("fio sub/j.fio sub/j.fio --section=c");
	assert_true(job_config.nr_jobs == 2 && jobs[0].min_bs == 8192);
	assert_true(!jobs[0].stonewall && jobs[1].stonewall);
}

static void globals_apply_to_later_jobs_only(void **state)
{
	file("[a]\n[global]\nbs=8k\nstonewall\n[b]\nsize=4k\nkb_base=1000\n[global2]\nqd=1\nbs=16k\n"
	     "[b]\nname=c\nstonewall=0\nrwmixread=10\nrwmixwrite=30\nverify=md5\nverify=0\n");
	assert_true(jobs[0].bs[DIR_READ].min == 4096 && !jobs[0].stonewall);
	assert_true(jobs[1].bs[DIR_READ].min == 8192 && jobs[1].stonewall);
	assert_int_equal(jobs[1].size.bytes, 4000);
	assert_true(jobs[2].bs[DIR_READ].min == 16384 && !jobs[2].stonewall && !jobs[2].verify);
	assert_int_equal(jobs[2].read_percent, 70);
	assert_string_equal(jobs[2].name, "c");

	save("two.fio", "[d]\n", 4);
	assert_int_equal(job_config_read_job_file(&job_config, "two.fio", &err) ?: resolve_all(),
			 0);
	assert_true(jobs[3].stonewall && jobs[3].bs[DIR_READ].min == 4096);
}

static void a_job_file_may_be_saved_in_many_ways(void **state)
{
	static const char *const texts[] = {
		"\xef\xbb\xbf[a]\r\nbs=8k\r\n",
		"[a]\rbs=8k\r",
		"; title\n\n  [ a ]  # why\n\tbs = 8k ; not 4k",
		"[a]\n\302\240\302\240bs=8k\302\240\n",
		"[a]\nbs=${IOLAT_TEST_BS}${IOLAT_TEST_UNSET}k\n",
		"[a]\ninclude beside.fio\n",
	};
	static const char utf16[] = "\xff\xfe[\0a\0]\0\r\0\n\0b\0s\0=\0008\0k";

	setenv("IOLAT_TEST_BS", "8", 1);
	save("sub/beside.fio", "bs=8k", 5);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_int_equal(file(texts[i])->bs[DIR_READ].min, 8192);
		assert_string_equal(jobs[0].name, "a");
	}
	assert_int_equal(try_bytes(utf16, sizeof(utf16)), 0);
	assert_int_equal(jobs[0].bs[DIR_READ].min, 8192);

	save("beside.fio", "bs=2k", 5);
	assert_int_equal(file("[a]\ninclude beside.fio\n")->bs[DIR_READ].min, 2048);
}

static void a_bad_job_file_names_file_and_line(void **state)
{
	static const char *const cases[][2] = {
		{ "[a]\r\n\r\nrunitme=3\r\n",
		  "sub/j.fio:3: unknown option \"runitme\"; did you mean runtime?" },
		{ "[a]\nruntim=3\n", "j.fio:2: unknown option" },
		{ "bs=4k\n[a]\n", "j.fio:1: \"bs=4k\" comes before any [section]" },
		{ "[a\n", "j.fio:1: a section's line must end with ]" },
		{ "[global]\nbs=4k\n", "has no job" },
		{ "[a]\nsize=${IOLAT_TEST_UNSET}\n",
		  "${IOLAT_TEST_UNSET} is unset: size needs a value" },
		{ "[a]\nsize=${X\n", "never closed" },
		{ "[a]\ninclude gone\n", "j.fio:2: cannot read sub/gone" },
		{ "[a]\ninclude j.fio\n", "sub/j.fio:1: an included file cannot hold sections" },
		{ "[a]\ninclude loop.fio\n", "includes nest more than 8 deep" },
		{ "[a]\ninclude /dev/zero\n", "may have 1048576 bytes" },
		{ "[a]\nexec_prerun=true\n", "j.fio:2: the generator lacks fio's exec_prerun" },
	};

	save("sub/loop.fio", "include loop.fio", 16);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_not_equal(try_bytes(cases[i][0], strlen(cases[i][0])), 0);
		assert_says(err.text, cases[i][1]);
	}
	assert_int_not_equal(try_bytes("[a]\n\0", 5), 0);
	assert_says(err.text, "not text");
}

/* The check values that the definitions of these sums publish, for the text "123456789". */
static void checksums_are_the_standard_ones(void **state)
{
	static const char *const cases[][2] = {
		{ "crc32c", "\x83\x92\x06\xe3" },
		{ "crc32", "\x26\x39\xf4\xcb" },
		{ "crc64", "\xfa\x39\x19\xdf\xbb\xc9\x5d\x99" },
		{ "md5", "\x25\xf9\xe7\x94\x32\x3b\x45\x38\x85\xf5\x18\x1f\x1b\x62\x4d\x0b" },
	};
	uint8_t sum[16];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		checksum_named(cases[i][0])->compute((const uint8_t *)"123456789", 9, sum);
		assert_memory_equal(sum, cases[i][1], strlen(cases[i][1]));
	}
}

static char folder[] = "/tmp/iolat-test.XXXXXX";

static int enter_folder(void **state)
{
	return !mkdtemp(folder) || chdir(folder) || mkdir("sub", 0700);
}

static int remove_folder(void **state)
{
	static const char *const made[] = { "sub/j.fio", "sub/beside.fio", "sub/loop.fio",
					    "sub",	 "beside.fio",	   "two.fio" };

	forget();
	for (size_t i = 0; i < ARRAY_SIZE(made); i++)
		remove(made[i]);
	return rmdir(folder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_read_as_fio_reads_them),
		cmocka_unit_test(patterns_are_bytes_in_the_order_written),
		cmocka_unit_test(a_spec_reaches_the_block_layer_by_default),
		cmocka_unit_test(job_files_and_command_lines_keep_fios_defaults),
		cmocka_unit_test(lists_run_read_write_trim),
		cmocka_unit_test(times_are_what_the_person_meant),
		cmocka_unit_test(surprises_get_a_note),
		cmocka_unit_test(each_difference_from_fio_gets_a_note),
		cmocka_unit_test(a_bad_spec_names_its_cause),
		cmocka_unit_test(a_pasted_command_line_is_understood),
		cmocka_unit_test(a_line_is_found_behind_its_prompt_and_typography),
		cmocka_unit_test(a_line_gives_defaults_to_its_job_files),
		cmocka_unit_test(globals_apply_to_later_jobs_only),
		cmocka_unit_test(a_job_file_may_be_saved_in_many_ways),
		cmocka_unit_test(a_bad_job_file_names_file_and_line),
		cmocka_unit_test(checksums_are_the_standard_ones),
	};

	return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
