# What tests/deploy checks the manifests, the Compose file and shell completion with.
channels: [conda-forge]
dependencies:
  - kubernetes-server=1.34
  - kubernetes-client=1.34  # has Kustomize
  - etcd=3.4
  - openssl=3  # makes the API server's key
  - docker-compose=5
  - zsh=5.9
  - fish=4
