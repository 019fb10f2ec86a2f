# From the repository's root:
#   docker build -f docker/Dockerfile -t quadrille .                                   with CUDA
#   docker build -f docker/Dockerfile -t quadrille --build-arg BASE=debian:12-slim .   CPU only
ARG BASE
ARG BUILD_BASE=${BASE:-nvidia/cuda:13.0.1-cudnn-devel-ubuntu24.04}
ARG RUN_BASE=${BASE:-nvidia/cuda:13.0.1-cudnn-runtime-ubuntu24.04}
# An image that has /opt/quadrille already spares the compiling.
ARG PROGRAMS=build

FROM ${BUILD_BASE} AS build
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
WORKDIR /source
COPY scripts/packages.sh scripts/
RUN source scripts/packages.sh && install_packages "${build_packages[@]}"
COPY . .
RUN ./run build && cmake --install build --prefix /opt/quadrille --strip
RUN docker/list-packages.sh /opt/quadrille >/opt/quadrille/packages

FROM ${PROGRAMS} AS programs

FROM ${RUN_BASE}
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
COPY scripts/packages.sh /tmp/
COPY --from=programs /opt/quadrille /opt/quadrille
RUN source /tmp/packages.sh && install_packages $(</opt/quadrille/packages) && \
    rm -rf /tmp/packages.sh /var/lib/apt/lists && mkdir -m 1777 /cache /work
COPY docker/entrypoint.sh docker/healthcheck.sh /opt/quadrille/
ENV PATH=/opt/quadrille/bin:$PATH QUADRILLE_CACHE=/cache
USER 10001:10001
WORKDIR /work
EXPOSE 5000
# Swarm lists a replica only once it is healthy, so the first check comes soon.
HEALTHCHECK --interval=3s --timeout=10s --start-period=120s --retries=10 \
    CMD ["/opt/quadrille/healthcheck.sh"]
ENTRYPOINT ["/opt/quadrille/entrypoint.sh"]
