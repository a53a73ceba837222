/* Salt's parallel orchestrations and kubefleet's waves as plans, and the documentation's own. */
#include "support/cli.h"

#define EXAMPLE(name) "dagring run \"$SOURCE/docs/examples/" name "\" --report report.json "

static const struct cli_case cases[] = {
	{ "install on every node at once, then create the database",
	  "actions:\n"
	  "  database: {run: note database, require: install}\n"
	  "  install: {for_each: [1, 2, 3, 4], run: meet $ITEM 1 2 3 4; note install}\n",
	  .script = RUN "-j4", .log = "install install install install database" },
	{ "the installs are in nested plans, which run beside each other",
	  "actions:\n"
	  "  east: {plan: sub/nested.yaml, env: {SITE: e}}\n"
	  "  west: {plan: sub/nested.yaml, env: {SITE: w}}\n"
	  "  database: {run: note database, require: [east, west]}\n",
	  "actions: {install: {for_each: [1, 2], run: meet $SITE$ITEM e1 e2 w1 w2; note install}}",
	  RUN "-j4", .log = "install install install install database" },
	{ "durations are each action's own",
	  "actions: {a: {sleep: 20ms}, b: {run: sleep 0.1; await output 'succeeded c'; sleep 0.1, "
	  "require: a}, c: {sleep: 50ms}}",
	  .facts = "a.duration_s>0.02; b.duration_s>0.2; b.start_s>0.02; c.duration_s>0.05; "
		   "wall_s>0.22; work_s>0.27; critical_path=[\"a\", \"b\"]" },
	{ "a chain does not wait for another's first step",
	  "actions:\n"
	  "  short2: {run: note short2, require: long1}\n"
	  "  long1: {run: await log long2}\n"
	  "  long2: {run: note long2; await log short2, require: short1}\n"
	  "  short1: {run: note short1}\n",
	  .log = "short1 long2 short2" },
	{ "a wave overlaps, waves do not, and a failure does not stop them",
	  "actions:\n"
	  "  late: {wave: 70, run: note late}\n"
	  "  x: {wave: 3, run: meet x y; note early; exit 1}\n"
	  "  y: {wave: 3, run: meet y x; sleep 0.05; note early}\n",
	  .status = 1, .log = "early early late" },
	{ "a cancel stops later waves",
	  "actions: {a: {wave: 0, run: touch up; exec sleep 600}, b: {wave: 1}}",
	  .script = RUN "& await up; kill $!; wait $!", .status = 143,
	  .states = "a:failed b:canceled" },
	/* Each kind requires a mark of the wave before and is required by one of the wave after, so
	 * any other wave for it would make a cycle. */
	{ "every kind has its wave",
	  .script =
		  "wave() {\n"
		  "  w=$1; shift; echo \"  before$w: {wave: $w}\"; echo \"  after$w: {wave: $w}\"\n"
		  "  for k; do echo \"  $k: {kind: $k, require: before$w, require_in: after$w}\"; "
		  "done\n"
		  "}\n"
		  "{ echo actions:\n"
		  "wave 0 namespaces priorityclasses Namespace priorityclasses.scheduling.k8s.io "
		  "\\\n"
		  "  ns pc RuntimeClass runtimeclasses.node.k8s.io\n"
		  "wave 1 networkpolicies resourcequotas limitranges podsecuritypolicies \\\n"
		  "  poddisruptionbudgets.policy serviceaccounts secrets configmaps "
		  "persistentvolumes \\\n"
		  "  storageclasses.storage.k8s.io persistentvolumeclaims ingressclasses "
		  "NetworkPolicy \\\n"
		  "  customresourcedefinitions.apiextensions.k8s.io secrets.v1. crd crds CM sa "
		  "pvc\n"
		  "wave 2 clusterroles roles.rbac.authorization.k8s.io\n"
		  "wave 3 clusterrolebindings rolebindings RoleBinding\n"
		  "wave 4 services daemonsets pods replicationcontrollers replicasets "
		  "deployments.apps \\\n"
		  "  horizontalpodautoscalers.autoscaling statefulsets jobs.batch cronjobs "
		  "Deployment \\\n"
		  "  ingresses.networking.k8s.io Ingress deployments.v1.apps deploy.apps svc sts\n"
		  "wave 5 apiservices.apiregistration.k8s.io validatingwebhookconfigurations \\\n"
		  "  mutatingwebhookconfigurations.admissionregistration.k8s.io\n"
		  "wave 999 widgets Endpoints services.serving.knative.dev jobs.batch.volcano.sh "
		  "\\\n"
		  "  Route Node rules.example.com\n"
		  "} >plan.yaml; dagring check plan.yaml" },
	{ "the cluster example", .script = EXAMPLE("cluster-install.yaml"),
	  .facts = "status=succeeded; install/db3.state=succeeded; smoke/query.state=succeeded; "
		   "rollback.state=skipped" },
	{ "the cluster example rolls back", .script = "BROKEN=db2 " EXAMPLE("cluster-install.yaml"),
	  .status = 1,
	  .facts = "install/db2.state=failed; smoke.state=blocked; rollback.state=succeeded; "
		   "unlock.state=succeeded" },
	{ "the manifests example", .script = EXAMPLE("manifests.yaml"),
	  .shows = { "succeeded namespace", "succeeded config", "succeeded role ",
		     "succeeded binding", "succeeded workloads", "succeeded certificate" } },
	{ "the reference's plans are valid",
	  .script = "awk '/^```/ { out = /yaml/ ? ++n \".yaml\" : \"\"; next } out { print >out }' "
		    "\"$SOURCE/docs/plans.md\" \"$SOURCE/docs/variables.md\"\n"
		    "echo actions: >smoke.yaml; for plan in [0-9]*.yaml; do dagring check $plan; "
		    "done" },
	{ "every option is in the reference, the manual page and the completion",
	  .script = "sed 's/\\\\-/-/g' \"$SOURCE/docs/man/dagring.1\" >manual\n"
		    "for option in $(dagring run --help | grep -o -- '--[a-z-]*'); do\n"
		    "  for page in manual \"$SOURCE/docs/command.md\" "
		    "\"$SOURCE/docs/completion/dagring.bash\"; do\n"
		    "    grep -q -- $option \"$page\" || note $option\n"
		    "  done\n"
		    "  echo $option\n"
		    "done",
	  .log = "", .shows = { "--timeline" } },
};

int main(void)
{
	return RUN_CLI_CASES(cases);
}
