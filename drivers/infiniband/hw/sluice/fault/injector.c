// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/rtnetlink.h>

#include "fault/injector.h"
#include "link/port.h"
#include "transport/dispatch.h"
#include "transport/hooks.h"

#define MOST_RULES	64

static void rules_changed(struct sluice_injector *injector)
{
	lockdep_assert_held(&injector->lock);
	WRITE_ONCE(injector->dev->faults_armed, !list_empty(&injector->rules));
}

static int add_rule(struct sluice_injector *injector, const struct sluice_rule *line)
{
	struct sluice_rule *rule = kmemdup(line, sizeof(*line), GFP_KERNEL);

	if (!rule)
		return -ENOMEM;

	guard(spinlock_irqsave)(&injector->lock);
	if (list_count_nodes(&injector->rules) == MOST_RULES) {
		kfree(rule);
		return -ENOSPC;
	}
	list_add_tail(&rule->node, &injector->rules);
	rules_changed(injector);
	return 0;
}

static bool strikes(struct sluice_rule *rule, u32 qpn, enum sluice_occasion occasion)
{
	u32 *value = rule->value;

	if (!(rule->occasions & occasion) || (value[SLUICE_RULE_QP] ?: qpn) != qpn)
		return false;
	if (value[SLUICE_RULE_SKIP]) {
		value[SLUICE_RULE_SKIP]--;
		return false;
	}
	return reciprocal_scale(prandom_u32_state(&rule->dice), SLUICE_CERTAIN) <
	       value[SLUICE_RULE_CHANCE];
}

/* Offer an occasion to the rules. Return: true with a copy of the rule that takes it. */
bool sluice_injector_strike(struct sluice_qp *qp, enum sluice_occasion occasion,
			    struct sluice_rule *struck)
{
	struct sluice_injector *injector;
	struct sluice_rule *rule;

	guard(rcu)();
	injector = sluice_injector_of(qp->dev);
	if (!injector)
		return false;

	guard(spinlock_irqsave)(&injector->lock);
	list_for_each_entry(rule, &injector->rules, node) {
		u32 *count = &rule->value[SLUICE_RULE_COUNT];

		if (!strikes(rule, qp->qpn, occasion))
			continue;

		rule->hits++;
		*struck = *rule;
		if (*count && !--*count) {
			list_del(&rule->node);
			kfree(rule);
			rules_changed(injector);
		}
		return true;
	}
	return false;
}

u8 __sluice_fault_wr_status(struct sluice_qp *qp)
{
	struct sluice_rule rule;

	return sluice_injector_strike(qp, SLUICE_ON_WR, &rule) ? rule.value[SLUICE_RULE_STATUS] : 0;
}

bool __sluice_fault_hides_receive(struct sluice_qp *qp)
{
	struct sluice_rule rule;

	/* A flush takes receives too, and must find them. */
	return sluice_qp_may(qp, SLUICE_RESPOND) &&
	       sluice_injector_strike(qp, SLUICE_ON_RECEIVE, &rule);
}

bool __sluice_fault_corrupts_tuple(struct sluice_qp *qp)
{
	struct sluice_rule rule;

	return sluice_injector_strike(qp, SLUICE_ON_TUPLES, &rule);
}

/* Out of RESET, the responder's lock keeps a QP and its CQs from being destroyed. */
static int break_qp(struct sluice_device *dev, const struct sluice_rule *line)
{
	struct sluice_qp *qp;
	struct sluice_cq *cq;

	guard(rcu)();
	qp = sluice_qp_find(dev, line->value[SLUICE_RULE_QP]);
	if (!qp)
		return -ENOENT;

	guard(spinlock_bh)(&qp->responder.lock);
	if (READ_ONCE(qp->state) == IB_QPS_RESET)
		return -ENOENT;

	if (line->action == SLUICE_ACTION_QP_ERROR) {
		sluice_qp_fail(qp, IB_EVENT_QP_FATAL, "an injected QP error");
		return 0;
	}

	/* The kernel's CQs are mostly pooled, and would fail later QPs until the device goes. */
	if (qp->domain.kernel)
		return -EOPNOTSUPP;

	cq = line->value[SLUICE_RULE_RECV_QUEUE] ? qp->responder.cq : qp->sq.cq;
	if (!cq)
		return -EOPNOTSUPP;

	guard(spinlock_irqsave)(&cq->lock);
	sluice_cq_overrun(cq);
	return 0;
}

static void break_device(struct sluice_device *dev)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_DEVICE_FATAL };

	sluice_qp_fail_all(dev, "an injected fatal error of the device");
	ib_dispatch_event(&event);
}

static void hold_port(struct sluice_injector *injector, bool hold)
{
	rtnl_lock();
	WRITE_ONCE(injector->dev->held_down, hold);
	sluice_port_follow(injector->dev);
	rtnl_unlock();
}

void sluice_injector_clear(struct sluice_injector *injector)
{
	struct sluice_rule *rule, *next;
	LIST_HEAD(ended);

	scoped_guard(spinlock_irqsave, &injector->lock) {
		list_splice_init(&injector->rules, &ended);
		rules_changed(injector);
	}
	list_for_each_entry_safe(rule, next, &ended, node)
		kfree(rule);
	if (READ_ONCE(injector->dev->held_down))
		hold_port(injector, false);
}

/* Carry out a line, or keep it as a rule. On failure nothing has changed. */
int sluice_injector_obey(struct sluice_injector *injector, const struct sluice_rule *line)
{
	switch (line->action) {
	case SLUICE_ACTION_QP_ERROR:
	case SLUICE_ACTION_CQ_OVERRUN:
		return break_qp(injector->dev, line);
	case SLUICE_ACTION_PORT_DOWN:
	case SLUICE_ACTION_PORT_UP:
		hold_port(injector, line->action == SLUICE_ACTION_PORT_DOWN);
		return 0;
	case SLUICE_ACTION_FATAL:
		break_device(injector->dev);
		return 0;
	case SLUICE_ACTION_CLEAR:
		sluice_injector_clear(injector);
		return 0;
	default:
		return add_rule(injector, line);
	}
}

void sluice_injector_init(struct sluice_injector *injector, struct sluice_device *dev)
{
	injector->dev = dev;
	spin_lock_init(&injector->lock);
	INIT_LIST_HEAD(&injector->rules);
	sluice_delay_init(injector);
}
