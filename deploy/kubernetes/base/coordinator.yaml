apiVersion: v1
kind: Service
metadata:
  name: ablate-coordinator
spec:
  selector: {app.kubernetes.io/component: coordinator}
  # A restarted coordinator waits one lease for its workers, which must not wait for a probe.
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 7070, targetPort: grpc}
    - {name: metrics, port: 9470, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ablate-coordinator
spec:
  replicas: 1
  strategy: {type: Recreate}  # A folder has one coordinator at a time.
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: coordinator}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9470"
    spec:
      # The connect files name this host, so it must be the Service's name.
      hostname: ablate-coordinator
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch  # Or else each start would open secrets/ to the group.
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: ablate-coordinator
          args: [server, --dir, /var/lib/ablate/coordinator, --listen, "0.0.0.0:7070",
                 --metrics, "0.0.0.0:9470"]
          env:
            # For the probes and `kubectl exec`.
            - {name: ABLATE_CONNECT, value: /var/lib/ablate/coordinator/connect-user.json}
          ports:
            - {name: grpc, containerPort: 7070}
            - {name: metrics, containerPort: 9470}
          # Kubernetes' own gRPC probe cannot speak TLS, so these make a real call.
          startupProbe:
            exec: {command: [ablate, workers]}
            timeoutSeconds: 10
            periodSeconds: 5
            failureThreshold: 120
          readinessProbe:
            exec: {command: [ablate, workers]}
            timeoutSeconds: 10
            periodSeconds: 15
          livenessProbe:
            exec: {command: [ablate, workers]}
            timeoutSeconds: 30
            periodSeconds: 30
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/ablate}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: ablate-coordinator}}
        - {name: tmp, emptyDir: {}}
---
# The metrics take no token, so only pods in a namespace with this label may read them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ablate-coordinator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7070}]
    - ports: [{port: 9470}]
      from:
        - namespaceSelector:
            matchLabels: {ablate-metrics: reader}
