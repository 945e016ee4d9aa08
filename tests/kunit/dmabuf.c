// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Exporters whose memory the CPU cannot reach, which no guest has. */
#include <kunit/test.h>
#include <linux/dma-mapping.h>

#include "compat/dmabuf.h"
#include "memory/dmabuf.h"

/* Its table has one entry. With no @page that is only a bus address, as of a GPU's memory. */
struct exporter {
	struct page *page;
	int error;
	int mapped;
	struct sg_table table;
	struct scatterlist entry;
};

static struct sg_table *map(struct dma_buf_attachment *attachment, enum dma_data_direction unused)
{
	struct exporter *exporter = attachment->dmabuf->priv;
	struct scatterlist *entry = &exporter->entry;

	if (exporter->error)
		return ERR_PTR(exporter->error);

	sg_init_table(entry, 1);
	sg_set_page(entry, exporter->page, PAGE_SIZE, 0);
	sg_dma_address(entry) = exporter->page ? sg_phys(entry) : SZ_2G;
	sg_dma_len(entry) = PAGE_SIZE;
	exporter->table = (struct sg_table){ entry, 1, 1 };
	exporter->mapped++;
	return &exporter->table;
}

static void unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
		  enum dma_data_direction unused)
{
	((struct exporter *)attachment->dmabuf->priv)->mapped--;
}

static void release(struct dma_buf *buffer)
{
}

static void only_main_memory_is_taken(struct kunit *test)
{
	static const struct dma_buf_ops ops = {
		.map_dma_buf = map, .unmap_dma_buf = unmap, .release = release,
	};
	struct exporter exporter = { .error = -ENODEV };
	struct dma_buf_export_info info = {
		.exp_name = "test", .owner = THIS_MODULE, .ops = &ops, .size = PAGE_SIZE,
		.priv = &exporter,
	};
	u8 *memory = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);
	struct sluice_dmabuf parts[3] = {};
	struct dma_buf *buffer;

	KUNIT_ASSERT_NOT_NULL(test, memory);
	buffer = dma_buf_export(&info);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, buffer);
	KUNIT_EXPECT_EQ(test, sluice_dmabuf_map(&parts[0], buffer, 0, 8), -ENODEV);
	exporter.error = 0;
	KUNIT_EXPECT_EQ(test, sluice_dmabuf_map(&parts[1], buffer, 0, 8), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, exporter.mapped, 0);

	exporter.page = virt_to_page(memory);
	memory[9] = 42;
	KUNIT_ASSERT_EQ(test, sluice_dmabuf_map(&parts[2], buffer, 9, 8), 0);
	KUNIT_EXPECT_EQ(test, *(u8 *)parts[2].base, 42);
	sluice_dmabuf_unmap(&parts[2]);
	KUNIT_EXPECT_EQ(test, exporter.mapped, 0);
	KUNIT_EXPECT_EQ(test, file_count(buffer->file), 1);
	dma_buf_put(buffer);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(only_main_memory_is_taken),
	{}
};

static struct kunit_suite suite = {
	.name = "sluice-dmabuf",
	.test_cases = cases,
};

kunit_test_suite(suite);
