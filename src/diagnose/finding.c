/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wording that the rules share. */
#include <stdarg.h>
#include <stdio.h>

#include "diagnose/rules.h"

void add_evidence(struct finding *f, const char *fmt, ...)
{
	AUTO_FREE char *before = f->evidence;
	char sentence[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(sentence, sizeof(sentence), fmt, args);
	va_end(args);
	f->evidence = before ? xasprintf("%s %s", before, sentence) : xstrdup(sentence);
}

void blame(struct finding *f, const struct subject *s, enum setting which)
{
	if (setting_of(s, which) == SETTING_UNKNOWN)
		return;
	f->setting = xstrdup(setting_defs[which].name);
	f->value = xasprintf("%" PRId64, setting_of(s, which));
}

void blame_scheduler(struct finding *f, const struct subject *s)
{
	if (!*s->dev->info.scheduler)
		return;
	f->setting = xstrdup("scheduler");
	f->value = xstrdup(s->dev->info.scheduler);
}

char *command_to_set(const struct subject *s, enum setting which, int64_t value)
{
	return xasprintf("echo %" PRId64 " >%s/%s", value, s->sysfs, setting_defs[which].path);
}

char *command_to_schedule(const struct subject *s, const char *scheduler)
{
	return xasprintf("echo %s >%s/queue/scheduler", scheduler, s->sysfs);
}

/* This changes nothing, whereas stopping the culprit might harm a service. */
char *command_to_watch(const struct subject *s, const struct owner *culprit)
{
	if (owner_is_kworker(culprit))
		return xstrdup("pidstat -d 1 5; grep . /proc/sys/vm/dirty_*");
	return xasprintf("iolat -i 1 --pid %u %s", culprit->pid, s->node);
}

struct party party_of(const struct subject *s, struct owner owner)
{
	const struct owners_rows *cgroups = &s->dev->owners[OWNERS_BY_CGROUP];
	struct party party = { owner, "", title_of(&s->summary->titles, &owner) };

	for (size_t i = 0; i < cgroups->count; i++)
		if (owner.cgroup && cgroups->row[i].owner.cgroup == owner.cgroup)
			party.cgroup = cgroups->row[i].cgroup;
	return party;
}

char *party_name(const struct party *party, bool with_pid)
{
	if (owner_is_kworker(&party->owner))
		return xasprintf("the kernel's writeback%s%s",
				 strlen(party->cgroup) > 1 ? " for cgroup " : "",
				 strlen(party->cgroup) > 1 ? party->cgroup : "");
	return with_pid ? xasprintf("%s (PID %u)", *party->title ? party->title : party->owner.comm,
				    party->owner.pid) :
			  xstrdup(party->owner.comm);
}

/*
 * Names can come from a file or another user, and people paste these commands as root. What a
 * renderer would escape stands as a wildcard, which still finds the file.
 */
char *shell_word(const char *name)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-./:@+";
	char *word = xcalloc(strlen(name) + 1, 1), *end = word;

	for (; *name; name++)
		if (strchr(plain, *name))
			*end++ = *name;
		else if (end == word || end[-1] != '*')
			*end++ = '*';
	return word;
}
