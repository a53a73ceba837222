/* Letting libyaml read any JSON, so that a JSON plan gets the same errors, with the same lines. */
#ifndef CLI_PLAN_JSON_ESCAPES_H
#define CLI_PLAN_JSON_ESCAPES_H

#include "cli/base/common.h"

/* Returns whether @text is JSON. If so, respells what YAML would refuse or misread. */
bool json_respell_for_yaml(GString *text);

#endif
