/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "report/top/terminal.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/mman.h>
#include <term.h>

#include "os/output.h"

static const int fatal_signals[] = { SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,	 SIGFPE, SIGILL,
				     SIGPIPE, SIGALRM, SIGUSR2, SIGXCPU, SIGXFSZ };

static atomic_bool entered;
static int held_notices = -1, real_stderr = -1;

int terminal_check(struct error *err)
{
	int found;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return fail(err, ENOTTY, "top needs a terminal; iolat -i 1 prints lines");
	if (setupterm(NULL, STDOUT_FILENO, &found) != OK || !cursor_address)
		return fail(err, ENOTTY, "top cannot draw with TERM=%s; iolat -i 1 prints lines",
			    getenv("TERM") ?: "");
	del_curterm(cur_term);
	/* Where a shell exports these, ncurses would ignore every resize. */
	unsetenv("LINES");
	unsetenv("COLUMNS");
	setlocale(LC_CTYPE, "");
	return 0;
}

static void hold_notices(void)
{
	held_notices = isatty(STDERR_FILENO) ? memfd_create("notices", MFD_CLOEXEC) : -1;
	if (held_notices < 0)
		return;
	real_stderr = dup(STDERR_FILENO);
	dup2(held_notices, STDERR_FILENO);
}

static void release_notices(void)
{
	char text[4096];

	if (held_notices < 0)
		return;
	dup2(real_stderr, STDERR_FILENO);
	lseek(held_notices, 0, SEEK_SET);
	for (ssize_t size; (size = read(held_notices, text, sizeof(text))) > 0;)
		write_all(STDERR_FILENO, text, size);
	close(held_notices);
	close(real_stderr);
	held_notices = -1;
}

void terminal_leave(void)
{
	if (!atomic_exchange(&entered, false))
		return;
	endwin(); // NOLINT(bugprone-signal-handler,cert-sig30-c): as in ncurses's own handlers
	release_notices();
}

static void leave_and_die(int signal)
{
	terminal_leave();
	raise(signal);
}

static void mask_signals(int how, bool fatal_too)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGWINCH);
	for (size_t i = 0; fatal_too && i < ARRAY_SIZE(fatal_signals); i++)
		sigaddset(&set, fatal_signals[i]);
	pthread_sigmask(how, &set, NULL);
}

void terminal_give_up_signals(void)
{
	mask_signals(SIG_BLOCK, false);
}

void terminal_enter(void)
{
	struct sigaction once = { .sa_handler = leave_and_die, .sa_flags = SA_RESETHAND };

	mask_signals(SIG_UNBLOCK, true);
	initscr();
	entered = true;
	atexit(terminal_leave);
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &once, NULL);
	hold_notices();
	cbreak();
	noecho();
	nodelay(stdscr, true);
	keypad(stdscr, true);
	set_escdelay(0);
	curs_set(0);
}
