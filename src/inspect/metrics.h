/* An executor's own figures, as Prometheus text. */
#ifndef INSPECT_METRICS_H
#define INSPECT_METRICS_H

#include "run/engine.h"
#include <stdio.h>

/* Write those of runs, pools and workers. Returns 0, or -ENOMEM before anything is written. */
int metrics_write(struct engine *engine, FILE *file);

#endif
