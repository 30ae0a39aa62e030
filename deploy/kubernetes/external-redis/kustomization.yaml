# booteval with a Redis that you run elsewhere. The Secret holds BOOTEVAL_API_KEYS and BOOTEVAL_REDIS_URL.
# KEDA takes no URL, so it holds REDIS_PASSWORD too, and the rest is stated below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: booteval
images:
  - { name: booteval, newName: registry.example.com/booteval, newTag: 0.1.0 }
resources: [../base]
components: [../keda]
patches:
  - target: { kind: ScaledObject }
    patch: |
      - { op: add, path: /spec/triggers/0/metadata/address, value: "redis.example.com:6379" }
      - { op: add, path: /spec/triggers/1/metadata/address, value: "redis.example.com:6379" }
      - { op: add, path: /spec/triggers/0/metadata/enableTLS, value: "true" }
      - { op: add, path: /spec/triggers/1/metadata/enableTLS, value: "true" }
      - { op: add, path: /spec/triggers/0/metadata/databaseIndex, value: "0" }
      - { op: add, path: /spec/triggers/1/metadata/databaseIndex, value: "0" }
