apiVersion: apps/v1
kind: Deployment
metadata:
  name: ablate-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}  # A new pod needs an old one's GPUs.
  selector:
    matchLabels: {app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/component: worker}
    spec:
      # On SIGTERM its runs save and are uploaded. It leaves as soon as that is done.
      terminationGracePeriodSeconds: 600
      automountServiceAccountToken: false
      enableServiceLinks: false
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: ablate-worker
          # Without --device, a worker that cannot use its GPU would train on the CPU.
          args: [worker, --connect, /run/ablate/connect-worker.json, --dir, /var/lib/ablate/worker,
                 --device, cuda]
          resources:
            limits: {nvidia.com/gpu: 1, cpu: "4", memory: 32Gi}  # A slot for each GPU.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: connect, mountPath: /run/ablate, readOnly: true}
            - {name: copies, mountPath: /var/lib/ablate}
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        # The pods wait until this has been made from the coordinator's connect-worker.json.
        - {name: connect, secret: {secretName: ablate-worker, defaultMode: 0440}}
        - {name: copies, emptyDir: {}}
        # NCCL passes data between a pod's GPUs through it, and the default of 64 MB is too little.
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
        - {name: tmp, emptyDir: {}}
---
# Ranks talk to each other without TLS or a token, on any port, so only workers may call workers.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ablate-worker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: worker}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: worker}
