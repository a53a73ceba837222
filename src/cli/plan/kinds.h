/* The order in which Kubernetes resources are applied. */
#ifndef CLI_PLAN_KINDS_H
#define CLI_PLAN_KINDS_H

/* The wave of a resource, given as "Deployment", "deployments", "deployments.apps" or
 * "deployments.v1.apps". */
int kind_wave(const char *resource);

#endif
