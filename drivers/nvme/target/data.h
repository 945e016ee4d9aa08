/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_DATA_H
#define NVS_DATA_H

#include "command.h"

u16 nvs_data_map(struct nvs_command *command);
u16 nvs_data_verdict(struct nvs_command *command);
void nvs_data_unmap(struct nvs_command *command);

#endif
