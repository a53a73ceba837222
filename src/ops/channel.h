/* What the executor needs of channels. */
#ifndef OPS_CHANNEL_H
#define OPS_CHANNEL_H

#include "run/engine.h"
#include <dagring/channel.h>

int channel_new(struct engine *engine, size_t item_size, size_t capacity, struct dgr_channel **out);

#endif
