# Adds to compose.yaml: one worker with all of the machine's GPUs and cores.
services:
  worker:
    build:
      args: {ABLATE_BUILD: cuda}
    shm_size: 8gb  # NCCL passes data between a host's GPUs through /dev/shm.
    ulimits: {memlock: -1}
    deploy: !override
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
