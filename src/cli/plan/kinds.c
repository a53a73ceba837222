/* Kinds that others refer to come first. Custom ones come last, even with a built-in's name. */
#include "cli/plan/kinds.h"

#include "cli/base/spelling.h"

#include <string.h>

#define LAST_WAVE 999
/* A shorter name that is two edits from a kind is likely another kind, as Route is to Role. */
#define LONG_NAME 9

static const struct kind {
	int wave;
	const char *name, *short_name;
} kinds[] = {
	{ 0, "Namespace", "ns" },
	{ 0, "PriorityClass", "pc" },
	{ 0, "RuntimeClass", NULL },
	{ 1, "ConfigMap", "cm" },
	{ 1, "CSIDriver", NULL },
	{ 1, "CustomResourceDefinition", "crd" },
	{ 1, "DeviceClass", NULL },
	{ 1, "IngressClass", NULL },
	{ 1, "LimitRange", "limits" },
	{ 1, "NetworkPolicy", "netpol" },
	{ 1, "PersistentVolume", "pv" },
	{ 1, "PersistentVolumeClaim", "pvc" },
	{ 1, "PodDisruptionBudget", "pdb" },
	{ 1, "PodSecurityPolicy", "psp" },
	{ 1, "ResourceQuota", "quota" },
	{ 1, "Secret", NULL },
	{ 1, "ServiceAccount", "sa" },
	{ 1, "StorageClass", "sc" },
	{ 1, "VolumeAttributesClass", "vac" },
	{ 2, "ClusterRole", NULL },
	{ 2, "Role", NULL },
	{ 3, "ClusterRoleBinding", NULL },
	{ 3, "RoleBinding", NULL },
	{ 4, "CronJob", "cj" },
	{ 4, "DaemonSet", "ds" },
	{ 4, "Deployment", "deploy" },
	{ 4, "HorizontalPodAutoscaler", "hpa" },
	{ 4, "Ingress", "ing" },
	{ 4, "Job", NULL },
	{ 4, "Pod", "po" },
	{ 4, "ReplicaSet", "rs" },
	{ 4, "ReplicationController", "rc" },
	{ 4, "Service", "svc" },
	{ 4, "StatefulSet", "sts" },
	{ 5, "APIService", NULL },
	{ 5, "MutatingWebhookConfiguration", NULL },
	{ 5, "ValidatingWebhookConfiguration", NULL },
};

static const char *const built_in_groups[] = {
	"admissionregistration.k8s.io",
	"apiextensions.k8s.io",
	"apiregistration.k8s.io",
	"apps",
	"autoscaling",
	"batch",
	"core",
	"extensions",
	"networking.k8s.io",
	"node.k8s.io",
	"policy",
	"rbac.authorization.k8s.io",
	"resource.k8s.io",
	"scheduling.k8s.io",
	"storage.k8s.io",
};

static const char *after_dot(const char *text)
{
	const char *dot = strchrnul(text, '.');

	return *dot ? dot + 1 : dot;
}

static char *plural_of(const char *name)
{
	int length = (int)strlen(name);

	if (name[length - 1] == 'y')
		return g_strdup_printf("%.*sies", length - 1, name);
	return g_strconcat(name, name[length - 1] == 's' ? "es" : "s", NULL);
}

/* The kind that is nearest to @name, with the @edits between them; or NULL. */
static const struct kind *nearest_kind(const char *name, int *edits)
{
	const struct kind *nearest = NULL;

	*edits = strlen(name) < LONG_NAME ? 2 : 3;
	for (const struct kind *kind = kinds; *edits && kind < kinds + G_N_ELEMENTS(kinds);
	     kind++) {
		g_autofree char *plural = plural_of(kind->name);
		g_autofree char *short_plural =
			kind->short_name ? plural_of(kind->short_name) : NULL;
		struct guess guess = { .word = name };

		/* Short names are too close to all else for a near miss to mean anything. */
		if (short_plural && (!g_ascii_strcasecmp(name, kind->short_name) ||
				     !g_ascii_strcasecmp(name, short_plural)))
			guess_consider(&guess, name);
		guess_consider(&guess, kind->name);
		guess_consider(&guess, plural);
		if (guess.best && guess.edits < *edits) {
			nearest = kind;
			*edits = guess.edits;
		}
	}
	return nearest;
}

static bool refuse(const struct source *source, const struct node *resource, const char *meant)
{
	source_error(source, resource->at, "unknown kind '%s'", resource->text);
	source_suggest(source, meant);
	source_hint(source, "for a custom resource, add its whole group or give a 'wave'");
	return false;
}

bool kind_wave(const struct source *source, const struct node *resource, int *wave)
{
	g_autofree char *name = g_strndup(resource->text, strcspn(resource->text, "."));
	struct guess group = { .word = after_dot(resource->text) };
	int edits;
	const struct kind *kind = nearest_kind(name, &edits);

	if (group.word[0] == 'v' && g_ascii_isdigit(group.word[1]))
		group.word = after_dot(group.word);
	for (size_t i = 0; i < G_N_ELEMENTS(built_in_groups); i++)
		guess_consider(&group, built_in_groups[i]);
	*wave = LAST_WAVE;
	if (!kind || (*group.word && !group.best))
		return true;
	if (edits || group.edits) {
		g_autofree char *meant = g_strjoin(".", kind->name, group.best, NULL);

		return refuse(source, resource, meant);
	}
	*wave = kind->wave;
	return true;
}
