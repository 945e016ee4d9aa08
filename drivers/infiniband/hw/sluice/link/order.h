/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The loopback and veth leave packets in their sender's CPU's receive backlog. Those that
 * follow from another CPU would overtake them. All here needs bottom halves off.
 */
#ifndef SLUICE_LINK_ORDER_H
#define SLUICE_LINK_ORDER_H

#include <linux/netdevice.h>

/**
 * struct sluice_order - where a sender's last skb may still be
 * @backlog: a CPU's, or NULL
 * @processed: its count of packets once it has begun on that skb
 */
struct sluice_order {
	const struct softnet_data *backlog;
	unsigned int processed;
};

/* This CPU's count of packets once it has begun on all that are in its backlog now. */
static inline unsigned int sluice_order_mark(void)
{
	const struct softnet_data *own = this_cpu_ptr(&softnet_data);

	return own->processed + skb_queue_len_lockless(&own->input_pkt_queue) +
	       skb_queue_len_lockless(&own->process_queue);
}

/* An skb has been sent, since sluice_order_mark() gave @before. */
static inline void sluice_order_note(struct sluice_order *order, unsigned int before)
{
	order->processed = sluice_order_mark();
	order->backlog = order->processed != before ? this_cpu_ptr(&softnet_data) : NULL;
}

/* Return: the backlog that has yet to finish with the last skb, or NULL. */
static inline const struct softnet_data *sluice_order_pending(const struct sluice_order *order)
{
	const struct softnet_data *backlog = order->backlog;

	if (!backlog || !test_bit(NAPI_STATE_SCHED, &backlog->backlog.state) ||
	    (int)(READ_ONCE(backlog->processed) - order->processed) > 0)
		return NULL;
	return backlog;
}

#endif
