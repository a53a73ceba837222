/* The memory behind tokens. */
#ifndef OPS_TOKEN_H
#define OPS_TOKEN_H

#include "run/engine.h"

/* Every worker has stopped. */
void token_cache_fini(struct token_cache *cache);

#endif
