// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/ctype.h>
#include <linux/seq_file.h>
#include <rdma/ib_verbs.h>

#include "fault/rule.h"
#include "limits.h"

enum {
	REQUESTS = SLUICE_ON_EMPTY_REQUEST | SLUICE_ON_DATA_REQUEST,
	REPLIES = SLUICE_ON_EMPTY_REPLY | SLUICE_ON_DATA_REPLY,
	PACKETS = REQUESTS | REPLIES,
};

/* Sets of keys. */
enum {
	QP = BIT(SLUICE_RULE_QP),
	MS = BIT(SLUICE_RULE_MS),
	STATUS = BIT(SLUICE_RULE_STATUS),
	PACE = BIT(SLUICE_RULE_SKIP) | BIT(SLUICE_RULE_COUNT) | BIT(SLUICE_RULE_CHANCE) |
	       BIT(SLUICE_RULE_SEED),
	OF_RULES = QP | PACE,
	OF_PACKETS = OF_RULES | BIT(SLUICE_RULE_ONLY),
};

enum {
	ONE_PERCENT = SLUICE_CERTAIN / 100,
	LONGEST_DELAY_MS = 60000,
};

static const struct action {
	const char *name;
	u32 occasions;
	u32 allowed;
	u32 required;
} actions[] = {
	[SLUICE_ACTION_DROP] = { "drop", PACKETS, OF_PACKETS },
	[SLUICE_ACTION_DUPLICATE] = { "duplicate", PACKETS, OF_PACKETS },
	[SLUICE_ACTION_DELAY] = { "delay", PACKETS, OF_PACKETS | MS, MS },
	[SLUICE_ACTION_CORRUPT] = { "corrupt", PACKETS, OF_PACKETS | BIT(SLUICE_RULE_GOOD_ICRC) },
	[SLUICE_ACTION_FAIL_WR] = { "fail-wr", SLUICE_ON_WR, OF_RULES | STATUS, STATUS },
	[SLUICE_ACTION_RNR] = { "rnr", SLUICE_ON_RECEIVE, OF_RULES },
	[SLUICE_ACTION_CORRUPT_TUPLE] = { "corrupt-tuple", SLUICE_ON_TUPLES, OF_RULES },
	[SLUICE_ACTION_QP_ERROR] = { "qp-error", 0, QP, QP },
	[SLUICE_ACTION_CQ_OVERRUN] = { "cq-overrun", 0, QP | BIT(SLUICE_RULE_RECV_QUEUE), QP },
	[SLUICE_ACTION_PORT_DOWN] = { "port-down" },
	[SLUICE_ACTION_PORT_UP] = { "port-up" },
	[SLUICE_ACTION_FATAL] = { "fatal" },
	[SLUICE_ACTION_CLEAR] = { "clear" },
};

/* A value that has a name. Each list ends with an empty entry. */
struct word {
	const char *name;
	u32 value;
};

static const struct word counts[] = { { "all", 0 }, {} };
static const struct word kinds[] = { { "requests", REQUESTS }, { "replies", REPLIES }, {} };
static const struct word icrcs[] = { { "bad", false }, { "good", true }, {} };
static const struct word queues[] = { { "send", false }, { "recv", true }, {} };
static const struct word statuses[] = {
	{ "loc-len", IB_WC_LOC_LEN_ERR },
	{ "loc-qp-op", IB_WC_LOC_QP_OP_ERR },
	{ "loc-prot", IB_WC_LOC_PROT_ERR },
	{ "mw-bind", IB_WC_MW_BIND_ERR },
	{ "bad-resp", IB_WC_BAD_RESP_ERR },
	{ "loc-access", IB_WC_LOC_ACCESS_ERR },
	{ "rem-inv-req", IB_WC_REM_INV_REQ_ERR },
	{ "rem-access", IB_WC_REM_ACCESS_ERR },
	{ "rem-op", IB_WC_REM_OP_ERR },
	{ "retry-exc", IB_WC_RETRY_EXC_ERR },
	{ "rnr-retry-exc", IB_WC_RNR_RETRY_EXC_ERR },
	{ "rem-abort", IB_WC_REM_ABORT_ERR },
	{ "fatal", IB_WC_FATAL_ERR },
	{ "resp-timeout", IB_WC_RESP_TIMEOUT_ERR },
	{ "general", IB_WC_GENERAL_ERR },
	{}
};

/* A key takes its words, and the numbers from @least to @most unless @most is 0. */
static const struct syntax {
	const char *name;
	u32 least;
	u32 most;
	const struct word *words;
} keys[SLUICE_RULE_KEYS] = {
	[SLUICE_RULE_QP] = { "qp", 1, SLUICE_MAX_QPN },
	[SLUICE_RULE_SKIP] = { "skip", 0, U32_MAX },
	[SLUICE_RULE_COUNT] = { "count", 1, U32_MAX, counts },
	[SLUICE_RULE_CHANCE] = { "percent", 1, SLUICE_CERTAIN },
	[SLUICE_RULE_SEED] = { "seed", 0, U32_MAX },
	[SLUICE_RULE_ONLY] = { "only", .words = kinds },
	[SLUICE_RULE_MS] = { "ms", 1, LONGEST_DELAY_MS },
	[SLUICE_RULE_GOOD_ICRC] = { "icrc", .words = icrcs },
	[SLUICE_RULE_STATUS] = { "status", .words = statuses },
	[SLUICE_RULE_RECV_QUEUE] = { "queue", .words = queues },
};

static char *next_word(char **rest)
{
	char *word;

	do
		word = strsep(rest, " \t");
	while (word && !*word);
	return word;
}

static int parse_percent(char *text, u32 *chance)
{
	u32 unit = ONE_PERCENT;
	u8 whole;

	if (kstrtou8(strsep(&text, "."), 10, &whole) || (text && !*text))
		return -EINVAL;

	for (*chance = whole * unit; text && *text; text++) {
		unit /= 10;
		if (!unit || !isdigit(*text))
			return -EINVAL;
		*chance += (*text - '0') * unit;
	}
	return 0;
}

static int parse_value(enum sluice_rule_key index, char *text, u32 *value)
{
	const struct syntax *key = &keys[index];
	const struct word *word;

	for (word = key->words; word && word->name; word++) {
		if (!strcmp(text, word->name)) {
			*value = word->value;
			return 0;
		}
	}
	if (!key->most || !isdigit(*text) ||
	    (index == SLUICE_RULE_CHANCE ? parse_percent(text, value) : kstrtou32(text, 10, value)))
		return -EINVAL;
	return *value < key->least || *value > key->most ? -EINVAL : 0;
}

/* Return: the set of keys in @rest, or -EINVAL. */
static int parse_keys(struct sluice_rule *rule, char *rest)
{
	int given = 0, i;
	char *text;

	while ((text = next_word(&rest))) {
		const char *name = strsep(&text, "=");

		for (i = 0; i < SLUICE_RULE_KEYS && strcmp(name, keys[i].name); i++)
			;
		if (i == SLUICE_RULE_KEYS || !text || (given & BIT(i)) ||
		    parse_value(i, text, &rule->value[i]))
			return -EINVAL;
		given |= BIT(i);
	}
	return given;
}

/* Takes @line apart. Return: 0 or -EINVAL. */
int sluice_rule_parse(struct sluice_rule *rule, char *line)
{
	const char *name = next_word(&line) ?: "";
	const struct action *action;
	int given, i;

	for (i = 0; i < ARRAY_SIZE(actions) && strcmp(name, actions[i].name); i++)
		;
	if (i == ARRAY_SIZE(actions))
		return -EINVAL;

	action = &actions[i];
	*rule = (struct sluice_rule){
		.action = i,
		.occasions = action->occasions,
		.value[SLUICE_RULE_CHANCE] = SLUICE_CERTAIN,
		.value[SLUICE_RULE_SEED] = 1,
	};
	given = parse_keys(rule, line);
	if (given < 0 || (given & ~action->allowed) || (action->required & ~given))
		return -EINVAL;

	if (!(given & (BIT(SLUICE_RULE_COUNT) | BIT(SLUICE_RULE_CHANCE))))
		rule->value[SLUICE_RULE_COUNT] = 1;
	if (rule->value[SLUICE_RULE_ONLY])
		rule->occasions &= rule->value[SLUICE_RULE_ONLY];
	if (rule->value[SLUICE_RULE_GOOD_ICRC])
		rule->occasions &= SLUICE_ON_DATA_REQUEST | SLUICE_ON_DATA_REPLY;
	prandom_seed_state(&rule->dice, rule->value[SLUICE_RULE_SEED]);
	return 0;
}

static void show_percent(struct seq_file *file, u32 chance)
{
	u32 unit = ONE_PERCENT;

	seq_printf(file, "%u%s", chance / unit, chance % unit ? "." : "");
	for (chance %= unit; chance; chance %= unit) {
		unit /= 10;
		seq_putc(file, '0' + chance / unit);
	}
}

static void show_value(struct seq_file *file, enum sluice_rule_key index, u32 value)
{
	const struct word *word = keys[index].words;

	while (word && word->name && word->value != value)
		word++;
	if (word && word->name)
		seq_puts(file, word->name);
	else if (index == SLUICE_RULE_CHANCE)
		show_percent(file, value);
	else
		seq_printf(file, "%u", value);
}

void sluice_rule_show(const struct sluice_rule *rule, struct seq_file *file)
{
	int i;

	seq_puts(file, actions[rule->action].name);
	for (i = 0; i < SLUICE_RULE_KEYS; i++) {
		if (!rule->value[i] && !(PACE & BIT(i)))
			continue;
		seq_printf(file, " %s=", keys[i].name);
		show_value(file, i, rule->value[i]);
	}
	seq_printf(file, " hits=%llu\n", rule->hits);
}
