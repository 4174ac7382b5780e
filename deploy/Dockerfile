# From the top of the checkout; see docs/kubernetes.md:
#   docker build -f deploy/Dockerfile -t ablate:cpu .
#   docker build -f deploy/Dockerfile -t ablate:cuda --build-arg ABLATE_BUILD=cuda .
#   docker build -f deploy/Dockerfile -t ablate:no-engine --build-arg INSTALL_OPTIONS=--no-engine .
# ABLATE_BUILD=cuda12 serves drivers from 525 and GPUs from the V100; cuda needs 580 and a T4.
# The CUDA libraries are part of the installation, and the container runtime adds the driver.

FROM debian:12-slim AS base
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
 && rm -rf /var/lib/apt/lists/*

FROM base AS build
RUN apt-get update && apt-get install --yes --no-install-recommends curl
COPY . /src
ARG ABLATE_BUILD=cpu
ARG INSTALL_OPTIONS=
RUN --mount=type=cache,target=/root/.cache/ablate,sharing=locked \
    /src/scripts/install $INSTALL_OPTIONS /opt/ablate

FROM base
COPY --from=build /opt/ablate /opt/ablate
# A new Docker volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 ablate \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/ablate --no-create-home ablate \
 && install --directory --owner ablate --group ablate /var/lib/ablate /run/ablate
# Some Kubernetes services mount the driver in /usr/local/nvidia.
ENV PATH=/opt/ablate/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/var/lib/ablate \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /var/lib/ablate
ENTRYPOINT ["ablate"]
