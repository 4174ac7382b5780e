# The same, with workers that have four cores and no GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: Deployment, name: ablate-worker}
    patch: |
      - {op: remove, path: /spec/template/spec/tolerations}
      - {op: test, path: /spec/template/spec/containers/0/args/6, value: cuda}
      - {op: replace, path: /spec/template/spec/containers/0/args/6, value: cpu}
      - op: replace
        path: /spec/template/spec/containers/0/resources/limits
        value: {cpu: "4", memory: 8Gi}
