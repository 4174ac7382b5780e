# A coordinator and GPU workers. Apply namespace.yaml first; see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: ablate
resources: [coordinator.yaml, workers.yaml]
labels:
  - pairs: {app.kubernetes.io/name: ablate}
    includeSelectors: true
