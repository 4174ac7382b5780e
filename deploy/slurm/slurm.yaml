# ablate server --dir runs --listen 0.0.0.0:7070 --slurm slurm.yaml
# docs/slurm.md describes every key.

partition: gpu
account: my-lab
gpus_per_node: 4
wall_time: 4h
max_nodes: 8

# gpu_type: h100
# cores_per_node: 16                   # 4 for each GPU by default; required without GPUs
# memory_per_node: 128G                # the cluster's default is often too little
# idle_time: 2m                        # a job that no run needs is cancelled after so long
# save_time: 2m                        # runs save so long before the wall time
# allow_code: true                     # take runs with a variant in Python
# sbatch_options: [--qos=high, --constraint=ib]
# setup: |                             # shell that each job runs first
#   export NCCL_SOCKET_IFNAME=ib0
# folder: /scratch/me/ablate           # only if the nodes do not see --dir
