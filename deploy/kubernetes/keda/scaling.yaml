apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: booteval-worker
spec:
  scaleTargetRef: { name: booteval-worker }
  minReplicaCount: 1 # a worker also sends webhooks, removes what has expired and frees lapsed leases
  maxReplicaCount: 20
  pollingInterval: 15
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - { type: Pods, value: 1, periodSeconds: 60 }
  # `listLength` is the number of waiting units for which one worker is wanted.
  triggers:
    - type: redis
      name: long
      metadata: { listName: "booteval:wake:long", listLength: "60" }
      authenticationRef: { name: booteval-redis }
    - type: redis
      name: short
      metadata: { listName: "booteval:wake:short", listLength: "200" }
      authenticationRef: { name: booteval-redis }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: booteval-redis
spec:
  secretTargetRef:
    - { parameter: password, name: booteval, key: REDIS_PASSWORD }
