apiVersion: apps/v1
kind: Deployment
metadata:
  name: booteval-api
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: api }
    spec:
      containers:
        - name: booteval
          command: [booteval, api, --host, 0.0.0.0, --port, "8000"]
          ports:
            - { name: http, containerPort: 8000 }
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 17Gi } # four times BOOTEVAL_MAX_FILE_MEMORY_BYTES, and the API's own
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 3
            failureThreshold: 100 # on a processor unlike the image builder's, kernels are compiled first
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: "/health/ready?workers=false", port: http } # jobs can wait for a worker
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] } # until no proxy sends new requests here
---
apiVersion: v1
kind: Service
metadata:
  name: booteval
spec:
  selector: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: api }
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: booteval-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: api }
