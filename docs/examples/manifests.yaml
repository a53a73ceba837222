# Apply Kubernetes manifests in waves: each kind waits for the kinds that it may refer to, in
# whatever order they are written. The commands only print and sleep, so this is safe to run.
# For real use, make the command: kubectl apply -f "$ITEM"

x-apply: &apply
  run: sleep 0.1; echo "applied $ITEM"
  retry: {attempts: 3, delay: 1s}

actions:
  workloads:
    <<: *apply
    kind: deployments.apps
    for_each: [web.yaml, api.yaml, worker.yaml]

  services:
    <<: *apply
    kind: Service
    for_each: [web-service.yaml, api-service.yaml]

  certificate: # not a built-in kind, so it goes last
    <<: *apply
    kind: certificates.cert-manager.io
    for_each: certificate.yaml

  binding:
    <<: *apply
    kind: RoleBinding
    for_each: binding.yaml

  role:
    <<: *apply
    kind: Role
    for_each: role.yaml

  config:
    <<: *apply
    kind: ConfigMap
    for_each: [settings.yaml, features.yaml]

  namespace:
    <<: *apply
    kind: Namespace
    for_each: shop.yaml
