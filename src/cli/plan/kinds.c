/* What others refer to comes first; what is unknown, or only shares a built-in name, comes last. */
#include "cli/plan/kinds.h"

#include "cli/base/common.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define LAST_WAVE 999

/* Lists of words, each followed by a space. */
static const char *const waves[] = {
	"namespace priorityclass ",
	("networkpolicy resourcequota limitrange podsecuritypolicy poddisruptionbudget "
	 "serviceaccount secret configmap storageclass persistentvolume persistentvolumeclaim "
	 "customresourcedefinition ingressclass "),
	"clusterrole role ",
	"clusterrolebinding rolebinding ",
	("service daemonset pod replicationcontroller replicaset deployment "
	 "horizontalpodautoscaler statefulset job cronjob ingress "),
	"apiservice validatingwebhookconfiguration mutatingwebhookconfiguration ",
};

static const char *const built_in_groups[] = {
	"",
	"admissionregistration.k8s.io",
	"apiextensions.k8s.io",
	"apiregistration.k8s.io",
	"apps",
	"autoscaling",
	"batch",
	"core",
	"extensions",
	"networking.k8s.io",
	"policy",
	"rbac.authorization.k8s.io",
	"scheduling.k8s.io",
	"storage.k8s.io",
};

static const char *after_dot(const char *text)
{
	const char *dot = strchrnul(text, '.');

	return *dot ? dot + 1 : dot;
}

static bool is_built_in(const char *group)
{
	if (group[0] == 'v' && isdigit((unsigned char)group[1]))
		group = after_dot(group);
	for (size_t i = 0; i < G_N_ELEMENTS(built_in_groups); i++)
		if (strcasecmp(group, built_in_groups[i]) == 0)
			return true;
	return false;
}

/* Whether @name is the first @length bytes of @stem, then @ending. */
static bool spells(const char *name, size_t size, const char *stem, size_t length,
		   const char *ending)
{
	return size == length + strlen(ending) && strncasecmp(name, stem, length) == 0 &&
	       strncasecmp(name + length, ending, size - length) == 0;
}

static bool names_kind(const char *name, size_t size, const char *kind, size_t length)
{
	char last = kind[length - 1];

	return spells(name, size, kind, length, "") ||
	       (last == 'y' ? spells(name, size, kind, length - 1, "ies")
			    : spells(name, size, kind, length, last == 's' ? "es" : "s"));
}

int kind_wave(const char *resource)
{
	size_t size = strcspn(resource, ".");

	if (!is_built_in(after_dot(resource)))
		return LAST_WAVE;
	for (size_t wave = 0; wave < G_N_ELEMENTS(waves); wave++)
		for (const char *kind = waves[wave]; *kind; kind = strchr(kind, ' ') + 1)
			if (names_kind(resource, size, kind, strcspn(kind, " ")))
				return (int)wave;
	return LAST_WAVE;
}
