// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "link/ib/cable.h"
#include "strict/findings.h"
#include "sysfs.h"
#include "transport/vector.h"

static struct sluice_device *device_of(struct device *device)
{
	return to_sluice(rdma_device_to_ibdev(device));
}

/* Monitoring tools give up on all adapters if one lacks these. */
static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%s\n", device_of(device)->port->link_type);
}

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, KBUILD_MODNAME "\n");
}

static DEVICE_ATTR_RO(hca_type);
static DEVICE_ATTR_RO(board_id);

static struct attribute *identity_attrs[] = {
	&dev_attr_hca_type.attr, &dev_attr_board_id.attr, NULL
};

const struct attribute_group sluice_identity_group = { .attrs = identity_attrs };

/* A file that holds the bool at @offset in the device's settings. */
struct switch_file {
	struct device_attribute file;
	size_t offset;
};

static bool *switch_of(struct device *device, struct device_attribute *attr)
{
	return (void *)&device_of(device)->settings +
	       container_of(attr, struct switch_file, file)->offset;
}

static ssize_t switch_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%d\n", READ_ONCE(*switch_of(device, attr)));
}

static ssize_t switch_store(struct device *device, struct device_attribute *attr, const char *text,
			    size_t length)
{
	bool value;

	if (kstrtobool(text, &value))
		return -EINVAL;

	WRITE_ONCE(*switch_of(device, attr), value);
	return length;
}

static struct switch_file switches[] = {
	{ __ATTR(direct, 0644, switch_show, switch_store),
	  offsetof(struct sluice_settings, direct) },
	{ __ATTR(gso, 0644, switch_show, switch_store), offsetof(struct sluice_settings, gso) },
	{ __ATTR(batch, 0644, switch_show, switch_store), offsetof(struct sluice_settings, batch) },
	{ __ATTR(strict, 0644, switch_show, switch_store),
	  offsetof(struct sluice_settings, strict) },
};

static ssize_t strict_ignore_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sluice_finding_kinds_show(text,
					 READ_ONCE(device_of(device)->settings.strict_ignore));
}

static ssize_t strict_ignore_store(struct device *device, struct device_attribute *attr,
				   const char *text, size_t length)
{
	return sluice_finding_kinds_parse(text, &device_of(device)->settings.strict_ignore) ?:
	       length;
}

static DEVICE_ATTR_RW(strict_ignore);

static ssize_t peer_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sluice_cable_show(device_of(device)->ib, text);
}

static ssize_t peer_store(struct device *device, struct device_attribute *attr, const char *text,
			  size_t length)
{
	return sluice_cable_plug(device_of(device)->ib, text) ?: length;
}

static ssize_t max_mtu_show(struct device *device, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", device_of(device)->settings.max_mtu);
}

static DEVICE_ATTR_RW(peer);
static DEVICE_ATTR_RO(max_mtu);

static struct attribute *settings_attrs[] = {
	&switches[0].file.attr, &switches[1].file.attr, &switches[2].file.attr,
	&switches[3].file.attr, &dev_attr_strict_ignore.attr, &dev_attr_peer.attr,
	&dev_attr_max_mtu.attr, NULL
};

static umode_t setting_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	return attr != &dev_attr_peer.attr || device_of(kobj_to_dev(kobj))->ib ? attr->mode : 0;
}

const struct attribute_group sluice_settings_group = {
	.name = KBUILD_MODNAME,
	.attrs = settings_attrs,
	.is_visible = setting_mode,
};

/* The folder of all vectors, or of @vector. */
struct folder {
	struct kobject kobj;
	struct list_head node;
	struct sluice_vector *vector;
};

static struct sluice_vector *vector_of(struct kobject *kobj)
{
	return container_of(kobj, struct folder, kobj)->vector;
}

static ssize_t cpu_show(struct kobject *kobj, struct kobj_attribute *attr, char *text)
{
	return sysfs_emit(text, "%u\n", vector_of(kobj)->cpu);
}

static ssize_t completions_show(struct kobject *kobj, struct kobj_attribute *attr, char *text)
{
	return sysfs_emit(text, "%llu\n",
			  sluice_vector_read(vector_of(kobj), SLUICE_VECTOR_COMPLETIONS));
}

static ssize_t notifications_show(struct kobject *kobj, struct kobj_attribute *attr, char *text)
{
	return sysfs_emit(text, "%llu\n",
			  sluice_vector_read(vector_of(kobj), SLUICE_VECTOR_NOTIFICATIONS));
}

static struct kobj_attribute cpu_file = __ATTR_RO(cpu);
static struct kobj_attribute completions_file = __ATTR_RO(completions);
static struct kobj_attribute notifications_file = __ATTR_RO(notifications);
static struct attribute *vector_attrs[] = {
	&cpu_file.attr, &completions_file.attr, &notifications_file.attr, NULL
};
ATTRIBUTE_GROUPS(vector);

static void release_folder(struct kobject *kobj)
{
	kfree(container_of(kobj, struct folder, kobj));
}

static const struct kobj_type folder_type = {
	.release = release_folder,
	.sysfs_ops = &kobj_sysfs_ops,
};

static struct kobject *add_folder(struct sluice_device *dev, struct kobject *parent,
				  const char *name, const struct attribute_group **files,
				  struct sluice_vector *vector)
{
	struct folder *folder = kzalloc(sizeof(*folder), GFP_KERNEL);

	if (!folder)
		return NULL;

	folder->vector = vector;
	list_add(&folder->node, &dev->folders);
	if (kobject_init_and_add(&folder->kobj, &folder_type, parent, "%s", name) ||
	    sysfs_create_groups(&folder->kobj, files))
		return NULL;
	return &folder->kobj;
}

/*
 * A group cannot have folders, so the vectors are in the parent, which every namespace
 * sees. On failure, sluice_sysfs_remove() takes away what there is.
 */
int sluice_sysfs_add(struct sluice_device *dev)
{
	struct device *device = &dev->ibdev.dev;
	struct kobject *vectors = add_folder(dev, &device->parent->kobj, "vectors", NULL, NULL);
	char name[12];
	int i;

	if (!vectors)
		return -ENOMEM;

	for (i = 0; i < dev->ibdev.num_comp_vectors; i++) {
		snprintf(name, sizeof(name), "%d", i);
		if (!add_folder(dev, vectors, name, vector_groups, &dev->vectors[i]))
			return -ENOMEM;
	}
	return sysfs_add_link_to_group(&device->kobj, sluice_settings_group.name, vectors,
				       "vectors");
}

/* This waits for the files' readers. */
void sluice_sysfs_remove(struct sluice_device *dev)
{
	struct folder *folder, *next;

	list_for_each_entry_safe(folder, next, &dev->folders, node) {
		kobject_del(&folder->kobj);
		kobject_put(&folder->kobj);
	}
}
