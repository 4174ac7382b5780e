# The namespace, and the volume that holds all results. Apply this once, with `kubectl apply -f`.
# The kustomization leaves it out, so that `kubectl delete -k` cannot remove them.
apiVersion: v1
kind: Namespace
metadata:
  name: ablate
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# The database needs a block volume: not NFS, CephFS or another network file system.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: ablate-coordinator
  namespace: ablate
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 200Gi}
