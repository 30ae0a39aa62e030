apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: booteval-redis
spec:
  serviceName: booteval-redis
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: redis }
  template:
    metadata:
      labels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: redis }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: redis
          image: redis:7.2-alpine
          command: [redis-server, --dir, /data, --requirepass, $(REDISCLI_AUTH)]
          args: [--save, "", --appendonly, "yes", --appendfsync, always, --maxmemory, 4gb, --maxmemory-policy, noeviction]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: booteval, key: REDIS_PASSWORD }
          ports:
            - { name: redis, containerPort: 6379 }
          resources:
            requests: { cpu: 500m, memory: 5Gi }
            limits: { memory: 8Gi } # twice maxmemory, since rewriting the append-only file forks
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          livenessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 20
          readinessProbe:
            exec: { command: [redis-cli, -e, ping] } # fails while the data is loading
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: booteval-redis
spec:
  selector: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: redis }
  ports:
    - { name: redis, port: 6379, targetPort: redis }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: booteval-redis
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: booteval, app.kubernetes.io/component: redis }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: booteval }
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: keda }
      ports:
        - { port: 6379 }
