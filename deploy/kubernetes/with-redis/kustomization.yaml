# booteval with a Redis of its own. The Secret holds BOOTEVAL_API_KEYS and REDIS_PASSWORD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: booteval
images:
  - { name: booteval, newName: registry.example.com/booteval, newTag: 0.1.0 }
resources: [../base, redis.yaml]
components: [../keda]
patches:
  - target: { kind: Deployment }
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: either }
      spec:
        template:
          spec:
            containers:
              - name: booteval
                env:
                  - { name: BOOTEVAL_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@booteval-redis:6379/0" }
  # KEDA runs in another namespace, so it needs the full name.
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/address, value: "booteval-redis.booteval.svc:6379" }
      - { op: add, path: /spec/triggers/1/metadata/address, value: "booteval-redis.booteval.svc:6379" }
