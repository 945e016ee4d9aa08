// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Packets meet their faults on arrival, where all links come together. A burst of
 * the direct link is cut up around each packet that a rule strikes.
 */
#include "fault/injector.h"
#include "link/port.h"
#include "transport/dispatch.h"
#include "transport/hooks.h"

#define MOST_DELAYED	1024

/**
 * struct packet - a copy of one packet, which owes nothing to its sender
 * @node: in the injector's list, while it is delayed
 * @due: when the delay ends, in jiffies
 * @burst: its headers
 * @path: its addresses
 * @payload: its data
 */
struct packet {
	struct list_head node;
	unsigned long due;
	struct sluice_burst burst;
	struct sluice_path path;
	u8 payload[];
};

/* Packets @first to @end - 1 of @whole, with @payload as their cursor. */
static struct sluice_burst cut(const struct sluice_burst *whole, u32 first, u32 end,
			       struct sluice_cursor *payload)
{
	struct sluice_burst part = *whole;

	*payload = *whole->payload;
	part.payload = payload;
	if (first)
		sluice_burst_trim(&part, first);
	if (end != whole->packets) {
		part.packets = end - first;
		part.length = part.packets * whole->mtu;
		part.flags &= SLUICE_BURST_FIRST;
	}
	return part;
}

static void pass(struct sluice_qp *qp, const struct sluice_burst *whole, u32 first, u32 end)
{
	struct sluice_cursor payload;
	struct sluice_burst part;

	if (first == end || whole->payload->faulted)
		return;

	part = cut(whole, first, end, &payload);
	sluice_qp_receive(qp, &part);
	whole->payload->faulted = payload.faulted;
}

/* Return: NULL if the packet is lost, for want of memory or as its payload has faulted. */
static struct packet *copy_packet(const struct sluice_burst *whole, u32 index)
{
	struct sluice_cursor payload;
	struct sluice_burst part = cut(whole, index, index + 1, &payload);
	struct packet *packet;

	packet = kmalloc(struct_size(packet, payload, part.length), GFP_ATOMIC | __GFP_NOWARN);
	if (!packet)
		return NULL;

	if (sluice_cursor_read(&payload, packet->payload, part.length)) {
		whole->payload->faulted = payload.faulted;
		kfree(packet);
		return NULL;
	}
	packet->burst = part;
	packet->path = *whole->path;
	return packet;
}

static void deliver_copy(struct sluice_qp *qp, const struct packet *packet)
{
	struct sluice_cursor payload = sluice_cursor_flat(packet->payload);
	struct sluice_burst burst = packet->burst;

	burst.path = &packet->path;
	burst.payload = &payload;
	sluice_qp_receive(qp, &burst);
}

static void set_release(struct sluice_injector *injector)
{
	const struct packet *next = list_first_entry(&injector->delayed, struct packet, node);

	mod_delayed_work(system_percpu_wq, &injector->release, max_t(long, next->due - jiffies, 0));
}

static struct packet *take_due(struct sluice_injector *injector)
{
	struct packet *packet;

	guard(spinlock_irqsave)(&injector->lock);
	packet = list_first_entry_or_null(&injector->delayed, struct packet, node);
	if (!packet)
		return NULL;
	if (time_before(jiffies, packet->due)) {
		set_release(injector);
		return NULL;
	}
	list_del(&packet->node);
	injector->delayed_count--;
	return packet;
}

static void release(struct work_struct *work)
{
	struct sluice_injector *injector = container_of(work, struct sluice_injector, release.work);
	struct packet *packet;
	struct sluice_qp *qp;

	while ((packet = take_due(injector))) {
		local_bh_disable();
		rcu_read_lock();
		qp = sluice_qp_find(injector->dev, packet->burst.qpn);
		if (qp && sluice_port_may_receive(injector->dev, qp->qpn))
			deliver_copy(qp, packet);
		rcu_read_unlock();
		local_bh_enable();
		kfree(packet);
		cond_resched();
	}
}

/* Return: true if the injector has kept @packet. Equal delays keep their order. */
static bool delay(struct sluice_qp *qp, struct packet *packet, u32 ms)
{
	struct sluice_injector *injector = sluice_injector_of(qp->dev);
	struct list_head *before;

	if (!injector)
		return false;

	guard(spinlock_irqsave)(&injector->lock);
	if (injector->delayed_count == MOST_DELAYED)
		return false;

	/* One more, as the present jiffy may be almost over. */
	packet->due = jiffies + msecs_to_jiffies(ms) + 1;
	list_for_each_prev(before, &injector->delayed)
		if (!time_after(list_entry(before, struct packet, node)->due, packet->due))
			break;
	list_add(&packet->node, before);
	injector->delayed_count++;
	set_release(injector);
	return true;
}

static void mistreat(struct sluice_qp *qp, const struct sluice_burst *whole, u32 index,
		     struct sluice_rule *rule)
{
	struct packet *packet;

	if (rule->action == SLUICE_ACTION_DROP || whole->payload->faulted)
		return;
	if (rule->action == SLUICE_ACTION_CORRUPT && !rule->value[SLUICE_RULE_GOOD_ICRC]) {
		sluice_count(qp->dev, SLUICE_ICRC_ERRORS);
		return;
	}

	packet = copy_packet(whole, index);
	if (!packet)
		return;

	if (rule->action == SLUICE_ACTION_DELAY) {
		if (delay(qp, packet, rule->value[SLUICE_RULE_MS]))
			return;
	} else if (rule->action == SLUICE_ACTION_DUPLICATE) {
		deliver_copy(qp, packet);
		deliver_copy(qp, packet);
	} else {
		u32 bit = prandom_u32_state(&rule->dice) % (packet->burst.length * BITS_PER_BYTE);

		packet->payload[bit / BITS_PER_BYTE] ^= BIT(bit % BITS_PER_BYTE);
		deliver_copy(qp, packet);
	}
	kfree(packet);
}

static enum sluice_occasion occasion_of(const struct sluice_burst *burst)
{
	if (sluice_op_is_reply(burst->op))
		return burst->length ? SLUICE_ON_DATA_REPLY : SLUICE_ON_EMPTY_REPLY;
	return burst->length ? SLUICE_ON_DATA_REQUEST : SLUICE_ON_EMPTY_REQUEST;
}

/* Under RCU, with bottom halves off. */
bool __sluice_fault_takes_burst(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	struct sluice_rule rule;
	u32 first = 0, i;

	for (i = 0; i < burst->packets; i++) {
		if (!sluice_injector_strike(qp, occasion_of(burst), &rule))
			continue;
		pass(qp, burst, first, i);
		mistreat(qp, burst, i, &rule);
		first = i + 1;
	}
	if (first)
		pass(qp, burst, first, burst->packets);
	return first;
}

void sluice_delay_init(struct sluice_injector *injector)
{
	INIT_LIST_HEAD(&injector->delayed);
	INIT_DELAYED_WORK(&injector->release, release);
}

/* No packet can find the injector any more. Those that it holds are lost. */
void sluice_delay_stop(struct sluice_injector *injector)
{
	struct packet *packet, *next;

	cancel_delayed_work_sync(&injector->release);
	list_for_each_entry_safe(packet, next, &injector->delayed, node)
		kfree(packet);
}
