apiVersion: apps/v1
kind: Deployment
metadata:
  name: booteval-worker
spec:
  # No `replicas`, or each `kubectl apply` would undo the scaling.
  selector:
    matchLabels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: worker }
    spec:
      containers:
        - name: booteval
          command: [celery, -A, booteval_workers, worker]
          env:
            - { name: BOOTEVAL_HEARTBEAT_FILE, value: /tmp/heartbeat }
          resources:
            requests: { cpu: "2", memory: 3Gi }
            limits: { memory: 12Gi } # BOOTEVAL_MAX_JOB_MEMORY_BYTES for each of two processes, and the rest
          startupProbe:
            exec: { command: [test, -e, /tmp/heartbeat] }
            periodSeconds: 3
            failureThreshold: 100
          # It does not ask Redis, so an outage restarts no worker and loses no finished chunk.
          livenessProbe:
            exec: { command: [sh, -c, 'test -n "$(find "$BOOTEVAL_HEARTBEAT_FILE" -mmin -2)"'] }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            exec: { command: [booteval, worker, --check] }
            periodSeconds: 30
            timeoutSeconds: 20
