// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Consumers expect an adapter to have a parent, and tools look for its interface
 * in the parent's net/ folder. The NIC's own PCI device will not do: udev would
 * rename the adapter after it, and other providers would claim the adapter. This
 * parent has neither a class nor a bus.
 */
#include <linux/pci.h>
#include <linux/rtnetlink.h>

#include "parent.h"

/**
 * struct sluice_parent - the parent
 * @frame: only @frame.dev is used. SMC reads the parent of any adapter as though it
 *         lay in a pci_dev, and must find zeroes there rather than a neighbour.
 * @net: the net/ folder, once there is an interface to show
 * @shown: the name of the link in it
 */
struct sluice_parent {
	struct pci_dev frame;
	struct kobject *net;
	char shown[IFNAMSIZ];
};

static struct device *root;
static DEFINE_IDA(numbers);

static void release(struct device *device)
{
	kfree(container_of(device, struct sluice_parent, frame.dev));
}

/* Its device's id is a number that no other sluice device has at the time. */
struct sluice_parent *sluice_parent_create(void)
{
	struct sluice_parent *parent;
	struct device *device;
	int number, err;

	number = ida_alloc_max(&numbers, SHRT_MAX, GFP_KERNEL);
	if (number < 0)
		return ERR_PTR(number);

	err = -ENOMEM;
	parent = kzalloc(sizeof(*parent), GFP_KERNEL);
	if (!parent)
		goto free_number;

	device = &parent->frame.dev;
	device_initialize(device);
	device->id = number;
	device->parent = root;
	device->release = release;
	err = dev_set_name(device, "link%d", number) ?: device_add(device);
	if (!err)
		return parent;

	put_device(device);
free_number:
	ida_free(&numbers, number);
	return ERR_PTR(err);
}

void sluice_parent_destroy(struct sluice_parent *parent)
{
	int number = parent->frame.dev.id;

	kobject_put(parent->net);
	device_unregister(&parent->frame.dev);
	ida_free(&numbers, number);
}

struct device *sluice_parent_device(struct sluice_parent *parent)
{
	return &parent->frame.dev;
}

/* Make net/ hold one link, to @ndev under its present name. */
int sluice_parent_show_interface(struct sluice_parent *parent, struct net_device *ndev)
{
	ASSERT_RTNL();
	if (parent->net)
		sysfs_remove_link(parent->net, parent->shown);
	else
		parent->net = kobject_create_and_add("net", &parent->frame.dev.kobj);
	if (!parent->net)
		return -ENOMEM;

	strscpy(parent->shown, ndev->name, sizeof(parent->shown));
	return sysfs_create_link(parent->net, &ndev->dev.kobj, parent->shown);
}

int sluice_parents_init(void)
{
	root = root_device_register(KBUILD_MODNAME);
	return PTR_ERR_OR_ZERO(root);
}

void sluice_parents_exit(void)
{
	root_device_unregister(root);
}
