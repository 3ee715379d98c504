# One image for every role: the flows, Dask, Prefect and MLflow. Build it from the repository's root.
#   CPU:  docker build -f infra/Dockerfile --target cpu  -t riemanninfer:cpu .
#   CUDA: docker build -f infra/Dockerfile --target cuda -t riemanninfer:cuda .
FROM python:3.11-slim AS base
# The compilers stay in the image: Triton builds its launchers in C at run time. g++ is for dependencies with no wheel.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev g++ && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 riemann && install -d -o riemann /home/riemann/.cache
ENV PIP_NO_CACHE_DIR=1 \
    DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH=0 \
    DO_NOT_TRACK=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    NUMBA_CACHE_DIR=/home/riemann/.cache/numba
WORKDIR /home/riemann
COPY constraints.txt /opt/

FROM base AS cpu
# Give the address of an index of CPU-only builds of torch to leave out gigabytes of CUDA libraries.
# That index need not hold the pinned versions of torch's dependencies, so they come with the next step.
ARG TORCH_INDEX
RUN pip install -c /opt/constraints.txt --no-deps ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
RUN --mount=target=/source,rw pip install -c /opt/constraints.txt "/source[server]"
COPY prefect.yaml ./
ENV CUDA_VISIBLE_DEVICES=""
USER 1000
CMD ["riemanninfer", "--help"]

FROM base AS cuda
# The usual Linux build of torch 2.13.0 brings Triton and the libraries of CUDA 13.0, which needs NVIDIA's driver 580 or
# later on the host.
RUN pip install -c /opt/constraints.txt torch
RUN --mount=target=/source,rw pip install -c /opt/constraints.txt "/source[server]"
COPY prefect.yaml ./
# GKE mounts the driver at /usr/local/nvidia without telling the loader. NVIDIA's own runtime refuses an older driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_REQUIRE_CUDA="cuda>=13.0" \
    TRITON_CACHE_DIR=/home/riemann/.cache/triton
USER 1000
CMD ["riemanninfer", "--help"]
