/* Letting libyaml read any JSON, so that a JSON plan gets the same errors, with the same lines. */
#ifndef CLI_JSON_ESCAPES_H
#define CLI_JSON_ESCAPES_H

#include "memory.h"

/* If @text is JSON, respells the characters that YAML would refuse or misread. */
void json_respell_for_yaml(struct buffer *text);

#endif
