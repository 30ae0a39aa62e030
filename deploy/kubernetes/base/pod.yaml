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
            - { name: home, mountPath: /home/booteval } # Matplotlib's fonts, and kernels for another processor
            - { name: tmp, mountPath: /tmp } # uploads on their way, and MLflow's artifacts
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
