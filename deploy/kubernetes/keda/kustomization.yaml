# Scales the workers by the units that wait. An overlay tells it where Redis is.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [scaling.yaml]
