/* The order in which Kubernetes resources are applied. */
#ifndef CLI_PLAN_KINDS_H
#define CLI_PLAN_KINDS_H

#include "cli/plan/document.h"

/*
 * Finds the wave of a resource, given as "Deployment", "deploy", "deployments", "deployments.apps"
 * or "deployments.v1.apps". Returns false after reporting that it looks like a misspelling.
 */
bool kind_wave(const struct source *source, const struct node *resource, int *wave);

#endif
