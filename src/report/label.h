/* Users' text within a quoted Graphviz label. */
#ifndef REPORT_LABEL_H
#define REPORT_LABEL_H

#include <stdio.h>

/* Write any bytes so that they are shown, and mean nothing. A long text loses its middle. */
void label_write(FILE *file, const char *text);

#endif
