/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Deferred work, and who pays for it. */
#ifndef SLUICE_TRANSPORT_WORK_H
#define SLUICE_TRANSPORT_WORK_H

#include <linux/workqueue.h>

/**
 * struct sluice_backlog - the queued work of one program's context, or of an XRC domain
 * @works: oldest first
 * @node: among the backlogs that have work
 * @poller: the task that last helped, if it looks like one that never sleeps. Only a name.
 * @ticket: drawn when it last went to the end of those
 * @waits: how often the program has come to help, having nothing else to do
 */
struct sluice_backlog {
	struct list_head works;
	struct list_head node;
	const void *poller;
	unsigned long ticket;
	u32 waits;
};

/* The word that asks a program for its CPU, as it polls a CQ. */
struct sluice_bell {
	u32 *word;
};

/**
 * struct sluice_work - something to be done soon, by one CPU at a time
 * @run: does it, or a bounded part of it. For a program it must not sleep.
 * @backlog: the program's, or NULL for work of the kernel
 * @bells: rung when a program's work is queued, if they are set
 * @node: in @backlog
 * @running: @run is running for a program
 * @again: it was deferred once more meanwhile
 * @turns: how often @run has ended for a program
 * @kernel: runs the kernel's work
 */
struct sluice_work {
	void (*run)(struct sluice_work *work);
	struct sluice_backlog *backlog;
	struct sluice_bell *bells[2];
	struct list_head node;
	bool running;
	bool again;
	u32 turns;
	struct work_struct kernel;
};

void sluice_work_init(struct sluice_work *work, void (*run)(struct sluice_work *work));
void sluice_defer(struct sluice_work *work);
void sluice_work_await(struct sluice_work *work);
void sluice_work_cancel(struct sluice_work *work);

void sluice_backlog_init(struct sluice_backlog *backlog);
void sluice_backlog_help(struct sluice_backlog *backlog, struct sluice_bell *bell, bool spins);
void sluice_bell_move(struct sluice_bell *bell, u32 *word);

int sluice_workers_init(void);
void sluice_workers_exit(void);

#endif
