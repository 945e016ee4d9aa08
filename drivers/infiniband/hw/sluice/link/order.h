/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The loopback and veth leave packets in their sender's CPU's receive backlog. Those that
 * follow from another CPU would overtake them.
 */
#ifndef SLUICE_LINK_ORDER_H
#define SLUICE_LINK_ORDER_H

#include <linux/netdevice.h>

/**
 * struct sluice_order - where a sender's last skb may still be
 * @backlog: a CPU's, or NULL
 * @mark: how many packets that one had taken in, with the skb
 */
struct sluice_order {
	const struct softnet_data *backlog;
	unsigned int mark;
};

/* Receive flow steering keeps these two counts, for the same purpose. A lone CPU has none. */
static inline unsigned int sluice_order_taken(const struct softnet_data *backlog)
{
#ifdef CONFIG_RPS
	return READ_ONCE(backlog->input_queue_tail);
#else
	return 0;
#endif
}

static inline unsigned int sluice_order_waiting(const struct softnet_data *backlog)
{
#ifdef CONFIG_RPS
	return sluice_order_taken(backlog) - READ_ONCE(backlog->input_queue_head);
#else
	return 0;
#endif
}

/* An skb has been sent, since this CPU's backlog had taken @before. */
static inline void sluice_order_note(struct sluice_order *order, unsigned int before)
{
	const struct softnet_data *own = this_cpu_ptr(&softnet_data);

	WRITE_ONCE(order->mark, sluice_order_taken(own));
	WRITE_ONCE(order->backlog, order->mark != before ? own : NULL);
}

/* Return: the backlog that has yet to finish with the last skb, or NULL. */
static inline const struct softnet_data *sluice_order_pending(const struct sluice_order *order)
{
	const struct softnet_data *backlog = READ_ONCE(order->backlog);
	unsigned int behind;

	if (!backlog)
		return NULL;

	behind = sluice_order_taken(backlog) - READ_ONCE(order->mark);
	return behind < sluice_order_waiting(backlog) ? backlog : NULL;
}

#endif
