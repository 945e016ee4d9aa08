/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where the driver asks for injected faults. Each question is a no-op while no rule exists. */
#ifndef SLUICE_FAULT_FAULT_H
#define SLUICE_FAULT_FAULT_H

#include <linux/jump_label.h>
#include <linux/types.h>

struct sluice_burst;
struct sluice_device;
struct sluice_qp;

DECLARE_STATIC_KEY_FALSE(sluice_faults_armed);

bool __sluice_fault_takes_burst(struct sluice_qp *qp, const struct sluice_burst *burst);
u8 __sluice_fault_wr_status(struct sluice_qp *qp);
bool __sluice_fault_hides_receive(struct sluice_qp *qp);

/* Return: true if @burst has been given to @qp, as far as the rules allow. */
static inline bool sluice_fault_takes_burst(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	return static_branch_unlikely(&sluice_faults_armed) &&
	       __sluice_fault_takes_burst(qp, burst);
}

/* Return: the enum ib_wc_status of the send WR that begins, which is 0 to let it run. */
static inline u8 sluice_fault_wr_status(struct sluice_qp *qp)
{
	return static_branch_unlikely(&sluice_faults_armed) ? __sluice_fault_wr_status(qp) : 0;
}

static inline bool sluice_fault_hides_receive(struct sluice_qp *qp)
{
	return static_branch_unlikely(&sluice_faults_armed) && __sluice_fault_hides_receive(qp);
}

bool sluice_fault_holds_port(struct sluice_device *dev);

int sluice_faults_init(void);
void sluice_faults_exit(void);

#endif
