# What the pods of the API and of the workers have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: either
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40 # above BOOTEVAL_DRAIN_SECONDS
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kernels # Numba reads the image's compiled kernels only from a folder that it may write to
          image: booteval
          command: [cp, -R, /home/booteval/.cache, /volume/]
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 64Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /volume }
      containers:
        - name: booteval
          image: booteval
          envFrom:
            - configMapRef: { name: booteval }
            - secretRef: { name: booteval }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: home, mountPath: /home/booteval } # Matplotlib's fonts, and the compiled kernels
            - { name: tmp, mountPath: /tmp } # uploads on their way, and MLflow's artifacts
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
