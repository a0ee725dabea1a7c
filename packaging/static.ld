/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * For `make static`. The tables for unwinding stacks would be a tenth of the file. Nothing uses
 * them: iolat calls neither pthread_cancel() nor pthread_exit(), and the file has no symbols.
 */
SECTIONS
{
	/DISCARD/ : { *(EXCLUDE_FILE(*crt*.o) .eh_frame) }
}
INSERT AFTER .text;
