# Adds to compose.yaml: one worker with all of the machine's GPUs and cores.
services:
  worker:
    build:
      args: {ABLATE_BUILD: "${ABLATE_CUDA_BUILD:-cuda}"}  # cuda12 for an older driver or GPU.
    # Without --device, a worker that finds no GPU would train on the CPU.
    command: [worker, --connect, /run/ablate/connect-worker.json, --dir, /var/lib/ablate/worker,
              --device, cuda]
    shm_size: 8gb  # NCCL passes data between a host's GPUs through /dev/shm.
    ulimits: {memlock: -1}
    deploy: !override
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]
