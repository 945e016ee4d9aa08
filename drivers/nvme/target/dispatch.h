/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_DISPATCH_H
#define NVS_DISPATCH_H

#include "queue.h"

void nvs_dispatch_init(struct nvs_queue *queue);
void nvs_dispatch_completed(struct nvs_command *command);
void nvs_dispatch_finish(struct nvs_queue *queue);

#endif
