/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_TRANSPORT_AUTHOR_H
#define SLUICE_TRANSPORT_AUTHOR_H

#include <linux/cred.h>
#include <linux/pid.h>
#include <linux/sched.h>

/**
 * struct sluice_author - who made a queue, and is told of the mistakes in it
 * @pid: the process, or NULL for the kernel
 * @uid: its user; invalid for the kernel
 * @name: its command, or the kernel's module
 */
struct sluice_author {
	struct pid *pid;
	kuid_t uid;
	char name[TASK_COMM_LEN];
};

/* The caller, which is a program. put_pid() undoes this. */
static inline void sluice_author_init(struct sluice_author *author)
{
	author->pid = get_pid(task_tgid(current));
	author->uid = current_euid();
	get_task_comm(author->name, current->group_leader);
}

#endif
