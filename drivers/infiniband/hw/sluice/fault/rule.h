/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The lines of the inject file; docs/fault-injection.md has their syntax. */
#ifndef SLUICE_FAULT_RULE_H
#define SLUICE_FAULT_RULE_H

#include <linux/bits.h>
#include <linux/prandom.h>
#include <linux/types.h>

struct seq_file;

enum sluice_action {
	SLUICE_ACTION_DROP,
	SLUICE_ACTION_DUPLICATE,
	SLUICE_ACTION_DELAY,
	SLUICE_ACTION_CORRUPT,
	SLUICE_ACTION_FAIL_WR,
	SLUICE_ACTION_RNR,
	SLUICE_ACTION_CORRUPT_TUPLE,
	/* These happen at once. */
	SLUICE_ACTION_QP_ERROR,
	SLUICE_ACTION_CQ_OVERRUN,
	SLUICE_ACTION_PORT_DOWN,
	SLUICE_ACTION_PORT_UP,
	SLUICE_ACTION_FATAL,
	SLUICE_ACTION_CLEAR,
};

/* In the order in which they are shown. */
enum sluice_rule_key {
	SLUICE_RULE_QP,		/* 0 for every QP */
	SLUICE_RULE_SKIP,
	SLUICE_RULE_COUNT,	/* 0 for no end */
	SLUICE_RULE_CHANCE,	/* out of SLUICE_CERTAIN */
	SLUICE_RULE_SEED,
	SLUICE_RULE_ONLY,	/* the occasions that remain; 0 for all */
	SLUICE_RULE_MS,
	SLUICE_RULE_GOOD_ICRC,	/* a flag */
	SLUICE_RULE_STATUS,
	SLUICE_RULE_RECV_QUEUE,	/* a flag */
	SLUICE_RULE_KEYS
};

#define SLUICE_CERTAIN	1000000

enum sluice_occasion {
	SLUICE_ON_EMPTY_REQUEST = BIT(0),
	SLUICE_ON_DATA_REQUEST = BIT(1),
	SLUICE_ON_EMPTY_REPLY = BIT(2),
	SLUICE_ON_DATA_REPLY = BIT(3),
	SLUICE_ON_WR = BIT(4),
	SLUICE_ON_RECEIVE = BIT(5),
	SLUICE_ON_TUPLES = BIT(6),
};

/**
 * struct sluice_rule - one line, and how far it has got
 * @node: in its injector's list
 * @action: what it does
 * @occasions: the enum sluice_occasion bits that it waits for; 0 if it acts at once
 * @value: of each key; the skip and the count go down
 * @dice: decide each chance
 * @hits: how often it has struck
 */
struct sluice_rule {
	struct list_head node;
	enum sluice_action action;
	u32 occasions;
	u32 value[SLUICE_RULE_KEYS];
	struct rnd_state dice;
	u64 hits;
};

int sluice_rule_parse(struct sluice_rule *rule, char *line);
void sluice_rule_show(const struct sluice_rule *rule, struct seq_file *file);

#endif
