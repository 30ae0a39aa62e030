# The API and the workers. They need a Secret called booteval: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, worker.yaml]
patches:
  - path: pod.yaml
    target: { kind: Deployment }
configMapGenerator:
  - name: booteval
    literals:
      - BOOTEVAL_WORKERS=2 # as many as the cores that worker.yaml requests
      - BOOTEVAL_DRAIN_SECONDS=20
