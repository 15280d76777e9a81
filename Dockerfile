# Targets: cpu (the default) and gpu. deploy/requirements.txt pins the Python packages.
FROM python:3.11.11-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends libdmtx0b \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home dmline \
    && install -d -o dmline /data /var/cache/dmline
COPY deploy/requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt
COPY pyproject.toml README.md LICENSE /src/
COPY src /src/src
RUN pip install --no-cache-dir --no-deps /src
ENV NUMBA_CACHE_DIR=/var/cache/dmline \
    DMLINE_METRICS__HOST=0.0.0.0 \
    DMLINE_METRICS__PORT=9108
WORKDIR /data
EXPOSE 9108
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import os, urllib.request as web; web.urlopen('http://127.0.0.1:' + os.environ['DMLINE_METRICS__PORT'] + '/healthz')"]
ENTRYPOINT ["dmline"]

# torch's wheel brings the CUDA libraries. The host needs NVIDIA's driver and container toolkit.
FROM base AS gpu
RUN pip install --no-cache-dir -c /tmp/requirements.txt torch==2.13.0 onnx==1.24.0 \
    onnxscript==0.7.2 huggingface-hub==2.9.0 jinja2==3.1.6 matplotlib==3.11.2 safetensors==0.8.0
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER dmline

FROM base AS cpu
USER dmline
