// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Findings outlive their process and their device. They are in procfs, since sysfs cannot
 * show each user another text, and only root may enter debugfs.
 */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include "strict/strict.h"

#define FILE_NAME	"driver/sluice-findings"

enum {
	MOST_FINDINGS = 1024,
	MOST_OF_A_USER = 64,
};

static const char *const kind_names[SLUICE_FINDING_KINDS] = {
	[SLUICE_FOUND_BUFFER_CHANGED] = "buffer-changed",
	[SLUICE_FOUND_MR_DEREGISTERED] = "mr-deregistered",
	[SLUICE_FOUND_NOTHING_SIGNALLED] = "nothing-signalled",
	[SLUICE_FOUND_CQ_OVERRUN] = "cq-overrun",
	[SLUICE_FOUND_MISSING_FENCE] = "missing-fence",
	[SLUICE_FOUND_NO_RECEIVE] = "no-receive",
};

/* The first mistake of one kind by one author, and how many there have been. */
struct finding {
	struct list_head node;
	struct sluice_author author;
	enum sluice_finding_kind kind;
	u32 qpn;
	u64 wr_id;
	u64 count;
	char device[IB_DEVICE_NAME_MAX];
	char details[128];
};

/* A leaf, taken with bottom halves off. */
static DEFINE_SPINLOCK(findings_lock);
static LIST_HEAD(findings);

/* Return: true if this mistake is to be listed, and is no repeat. */
static bool count_mistake(const struct sluice_author *author, enum sluice_finding_kind kind)
{
	unsigned int all = 0, own = 0;
	struct finding *finding;

	list_for_each_entry(finding, &findings, node) {
		all++;
		if (!uid_eq(finding->author.uid, author->uid))
			continue;
		own++;
		if (finding->kind == kind && finding->author.pid == author->pid &&
		    (author->pid || !strcmp(finding->author.name, author->name))) {
			finding->count++;
			return false;
		}
	}
	return all < MOST_FINDINGS && own < MOST_OF_A_USER;
}

/* @details are words of the form NAME=NUMBER. IRQs must be on. */
void sluice_finding_add(const struct sluice_qp *qp, enum sluice_finding_kind kind, u64 wr_id,
			const char *details, ...)
{
	const struct sluice_author *author = &qp->strict->author;
	struct finding *finding;
	va_list values;

	if (READ_ONCE(qp->dev->settings.strict_ignore) & BIT(kind))
		return;

	/* An XRC target works on the receives of other processes, under its responder's lock. */
	if (qp->responder.xrcd) {
		if (!qp->responder.srq)
			return;
		author = &qp->responder.srq->author;
	}

	guard(spinlock_bh)(&findings_lock);
	if (!count_mistake(author, kind))
		return;

	finding = kzalloc(sizeof(*finding), GFP_ATOMIC | __GFP_NOWARN);
	if (!finding)
		return;

	finding->author = *author;
	get_pid(author->pid);
	finding->kind = kind;
	finding->qpn = qp->qpn;
	finding->wr_id = sluice_strict_wr_id(qp, wr_id);
	finding->count = 1;
	strscpy(finding->device, qp->dev->ibdev.name, sizeof(finding->device));
	va_start(values, details);
	vsnprintf(finding->details, sizeof(finding->details), details, values);
	va_end(values);
	list_add_tail(&finding->node, &findings);
}

/* With no @file, that is the module, which sees them all. */
static bool sees_all(const struct file *file)
{
	return !file || file_ns_capable(file, &init_user_ns, CAP_SYS_ADMIN);
}

static void show_name(struct seq_file *file, const char *key, const char *name)
{
	seq_puts(file, key);
	seq_escape_str(file, name, ESCAPE_HEX | ESCAPE_NAP | ESCAPE_APPEND, " \\");
}

static int findings_show(struct seq_file *file, void *unused)
{
	struct pid_namespace *pids = task_active_pid_ns(current);
	bool all = sees_all(file->file);
	const struct finding *finding;

	guard(spinlock_bh)(&findings_lock);
	list_for_each_entry(finding, &findings, node) {
		const struct sluice_author *author = &finding->author;

		if (!all && !uid_eq(author->uid, file->file->f_cred->euid))
			continue;

		seq_printf(file, "kind=%s", kind_names[finding->kind]);
		show_name(file, " device=", finding->device);
		show_name(file, " process=", author->name);
		if (author->pid)
			seq_printf(file, " pid=%d uid=%u wr_id=%llu", pid_nr_ns(author->pid, pids),
				   from_kuid_munged(seq_user_ns(file), author->uid),
				   finding->wr_id);
		seq_printf(file, " qp=%u count=%llu %s\n", finding->qpn, finding->count,
			   finding->details);
	}
	return 0;
}

/* Those that @file shows. */
static void forget_findings(const struct file *file)
{
	struct finding *finding, *next;
	bool all = sees_all(file);
	LIST_HEAD(forgotten);

	scoped_guard(spinlock_bh, &findings_lock)
		list_for_each_entry_safe(finding, next, &findings, node)
			if (all || uid_eq(finding->author.uid, file->f_cred->euid))
				list_move(&finding->node, &forgotten);

	list_for_each_entry_safe(finding, next, &forgotten, node) {
		put_pid(finding->author.pid);
		kfree(finding);
	}
}

static ssize_t findings_write(struct file *file, const char __user *text, size_t size,
			      loff_t *offset)
{
	char word[sizeof("clear\n")] = {};

	if (size >= sizeof(word))
		return -EINVAL;
	if (copy_from_user(word, text, size))
		return -EFAULT;
	if (!sysfs_streq(word, "clear"))
		return -EINVAL;

	forget_findings(file);
	return size;
}

static int findings_open(struct inode *inode, struct file *file)
{
	return single_open(file, findings_show, NULL);
}

static const struct proc_ops findings_ops = {
	.proc_open = findings_open,
	.proc_read = seq_read,
	.proc_write = findings_write,
	.proc_lseek = seq_lseek,
	.proc_release = single_release,
};

/* @text names kinds, with commas or spaces between them. On error @kinds stays as it is. */
int sluice_finding_kinds_parse(const char *text, unsigned int *kinds)
{
	static const char separators[] = ", \t\n";
	unsigned int named = 0;

	while (*(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);
		char word[24];
		int kind;

		if (length >= sizeof(word))
			return -EINVAL;
		strscpy(word, text, length + 1);
		kind = match_string(kind_names, SLUICE_FINDING_KINDS, word);
		if (kind < 0)
			return kind;
		named |= BIT(kind);
		text += length;
	}
	WRITE_ONCE(*kinds, named);
	return 0;
}

int sluice_finding_kinds_show(char *text, unsigned int kinds)
{
	int kind, length = 0;

	for (kind = 0; kind < SLUICE_FINDING_KINDS; kind++)
		if (kinds & BIT(kind))
			length += sysfs_emit_at(text, length, "%s%s", length ? "," : "",
						kind_names[kind]);
	return length + sysfs_emit_at(text, length, "\n");
}

int sluice_findings_init(void)
{
	/* Each user reads and clears only their own. */
	const umode_t everybody = 0666;

	if (IS_ENABLED(CONFIG_PROC_FS) && !proc_create(FILE_NAME, everybody, NULL, &findings_ops))
		return -ENOMEM;
	return 0;
}

void sluice_findings_exit(void)
{
	remove_proc_entry(FILE_NAME, NULL);
	forget_findings(NULL);
}
