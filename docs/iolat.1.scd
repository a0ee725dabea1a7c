iolat(1)

# NAME

iolat - follow each block I/O through the kernel, and say where the time went

# SYNOPSIS

*iolat* [_options_] [_target_...] [*--* _command_...]++
*iolat* [_options_] *--gen* _spec_... _target_++
*iolat* [_options_] *--job* _file_ [_target_]++
*iolat top* [_options_] [_target_...]++
*iolat report*|*events*|*ios* [_options_] _file_...++
*iolat export --to blktrace -o* _out_ _file_++
*iolat diff* [_options_] _before_ _after_++
*iolat sweep --vary* _key_=_value_,... *--gen* _spec_ _target_++
*iolat replay* [_options_] _file_... _target_++
*iolat sweep --replay* _file_ *--vary* scheduler=_name_,... _target_++
*iolat demo*|*check*

# DESCRIPTION

iolat traces block requests with BPF: queued (Q), given a request (G), inserted
(I), issued (D) and completed (C). Its report opens with a verdict and a latency
budget, and says whether the trace is exact. It also times the waits of
processes in storage, and follows a slow call, such as an fsync, through the
journal to the process and the file that held it up.

A _target_ is a disk, a partition, a dm or md device, or a file or folder on one.
With none, all disks are traced. A trace ends with its load or _command_, after
*-d*, or on SIGINT, SIGTERM or SIGHUP. SIGUSR1 prints the report so far.

A process that has set a title for itself, such as "postgres: checkpointer", is
shown and recorded with it. Ordinary arguments are never shown or recorded.

Tracing needs Linux 5.10 with BTF, and root or CAP_BPF and CAP_PERFMON. Reading
files needs no privileges.

# COMMANDS

*top*
	A live view. Up and Down choose a device, *h* the phase of the heat map; *p*
	pauses and *q* quits.

*report*
	Analyse a recording, blktrace's files, or the text of blkparse, btrace,
	ftrace, perf script or trace-cmd report, also compressed or on standard
	input.

*events*, *ios*
	Print a line for each event, as blkparse does, or for each request. Both
	read files, or trace a _target_.

*export*
	Write a file for blkparse, btt and fio.

*diff*
	Say what moved between two recordings, captures or JSON reports, beyond the
	variation within each.

*sweep*
	Repeat a job over several values, and mark the knee. A changed scheduler is
	restored.

*replay*
	Issue the reads, writes, discards and flushes of a trace or a fio iolog again
	on _target_, trace that, and set it beside the original. The write guard
	applies. The options that choose I/O choose it from the trace, so *--op read*
	only reads.

*demo*
	Generate and trace a load on a scratch loop device.

*check*
	List what this kernel and this user allow.

# OPTIONS

A time _T_ is seconds, or has a unit: 500ms, 5m.

## Tracing

*-d*, *--duration* _T_
	Stop after _T_.

*--light*
	Keep only counts, depth, D2C, I2C and the slowest requests, in the kernel.

*--block-only*
	Trace the block layer alone, without files, dirtiers or waits.

*--plugs*
	Count plugs and unplugs too.

*--buffer* _size_
	The event buffer for each online CPU, from 128k to 1g. Any CPU can use the
	total.

## Output

*--json*, *--output-format* text|json|fio-json
	The form of the report.

*-o*, *--output* _file_
	Write the report to _file_.

*--html* _file_
	Draw it in _file_ as well, as one page.

*-w*, *--write* _file_
	Record the trace as well.

*--no-paths*
	Give inode numbers in place of the paths of files, in reports and recordings.

*--overwrite*
	Let an output replace other data. Without it, *-w* and *export* replace no
	file, *--html* and *--prom* only their own, and *-o* only text.

## Long runs

*-i*, *--interval* _T_
	Print a line for each device every _T_, with rates, depths, percentiles, the
	longest latency and flushes. *report* prints them for a file.

*--prom* _file_
	Keep metrics in _file_, for node_exporter's textfile collector.

*--flight* _dir_
	Save a recording in _dir_ around each I/O or wait that takes longer than *--trigger*
	(100ms). It goes back by *--flight-before* (5s) and holds at most
	*--flight-size* (64m). None is saved while _dir_ has *--flight-files* (10).
	Its report starts with that I/O or wait. With *--light*, a slow request
	starts a full trace for *--flight-after* (10s), and that is saved.

## Generating load

*--gen* _spec_
	One job: a pattern (read, write, randread, randwrite, rw, randrw, trim,
	randtrim) and fio's options, with commas. *qd* is fio's iodepth. I/O is
	direct, and lasts 10 s unless a runtime or an amount is given. _spec_ may
	also be a whole fio command line, with job files and *--output*.

*--job* _file_
	The jobs of a fio job file.

*--destroy-data*
	Consent to write over a device or file that holds data. A device that is in
	use is never written.

*--dry-run*
	Print the resolved jobs, and touch nothing.

*--no-trace*
	Generate without BPF or privileges.

## Choosing I/O

*--pid* _pid_,..., *--comm* _name_, *--cgroup* _path_
	Only the I/O of these. The depth stays that of the whole device.

*--file* _path_
	Only the I/O of this file, or of those below this folder.

*--op* _op_,...
	Only read, write, discard, flush or other.

*--since* _T_, *--until* _T_, *--slower-than* _T_
	Only I/O that ended in that part of a file, or that took longer.

	*--since* and *--until* also take the wall clock: 14:03, 14:03:07,
	"2026-12-26 14:03:07.123 UTC", 2026-12-26T14:03:07+01:00, "Dec 26 14:03:07"
	or @1766757787. A time without a zone is local. It is an error if the time
	is outside the trace or comes twice in it, or if the file has no wall clock.

## Replaying a trace

*--speed* _factor_|max
	2 is twice as fast as the original. max keeps each stream's original depth in
	place of its times.

*--fit* scale|wrap
	Bring offsets that lie beyond _target_ within it. Without this, such a trace
	is refused.

*--device* _name_
	The device to replay, if the trace has several; or the file, in an iolog.

*--iodepth* _N_
	The most I/Os that a stream keeps in flight.

*--max-idle* _T_
	Cut longer pauses in the trace to _T_.

*--replay* _file_
	sweep: replay _file_ under each scheduler, and tabulate each owner's
	synchronous latency.

## Reading files

*--input-format* _format_
	The text was printed by *blkparse -f* _format_. It needs %T, %t, %a, %d, %S,
	and %n or %N. Any other input is recognized by its content.

## For one command

*--btt*
	report: print btt's tables.

*--csv*
	ios: print CSV. *--json* prints JSON Lines.

*-f*, *--format-spec*; *-F*, *--format*; *-a*, *--act-mask*; *-A*, *--set-mask*
	events: as in *blkparse*(1).

*--to* blktrace
	export: the format.

*--gate*, *--tolerance* _percent_
	diff: exit with 4 on a regression; the least change of a mean that counts
	(10).

*--strict*
	diff, with *--gate*: exit with 125 if the comparison is inconclusive, which
	means that no regression shows but noise could hide a threefold rise.

*--vary* _key_=_value_,...
	sweep: qd, bs, numjobs, rate_iops, rw, rwmixread or scheduler. Several
	make a grid. The first point is run again at the end, to see whether the
	disk's speed has changed.

*-v*, *--verbose*
	Say what was probed, loaded and attached, for a bug report.

*-h*, *--help*; *-V*, *--version*
	Print the help, or the version.

# EXIT STATUS

*0*
	Done, also after Ctrl-C.

*1*
	Failed, or _command_ failed. What was measured is still reported.

*2*
	Bad usage, or a refusal. Nothing was touched.

*3*
	Reported, but the input was damaged or more than 0.1% of the I/Os were lost.

*4*
	*diff --gate* found a regression.

*125*
	*diff --gate --strict* was inconclusive. *git bisect run* skips the commit.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off.

*TZ*
	The time zone of reports, and of *--since* and *--until*.

*IOLAT_DEBUG*
	Shows libbpf's messages.

# EXAMPLES

Write to a blank, unused disk:

```
iolat --gen randwrite,bs=4k,qd=4 /dev/sdb
```

Record a command, and look at its slow reads:

```
iolat -w dd.iolat /dev/sdb -- dd if=/dev/sdb of=/dev/null bs=4k count=1000 iflag=direct
iolat ios --op read --slower-than 1ms dd.iolat
```

Print a line each second, and keep the evidence of any stall:

```
iolat -d 3 -i 1 --flight . --trigger 200ms /dev/sdb
```

Compare two runs, and find the best depth:

```
iolat --json --gen randread,runtime=2 /dev/sdb >before.json
iolat --json --gen randread,runtime=2 /dev/sdb >after.json
iolat diff before.json after.json
iolat sweep --vary qd=1,2,4,8 --gen randread,runtime=1 /dev/sdb
```

# SEE ALSO

*blktrace*(8), *blkparse*(1), *btt*(1), *fio*(1), *iostat*(1). The folder docs/ of
iolat's source defines every figure, finding and format.
