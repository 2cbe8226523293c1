# Any Debian-based image with Python 3.11 or later and its venv module.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
# Comma-separated, such as postgres,dask,xgboost-cpu.
ARG EXTRAS=""
WORKDIR /src
RUN python3 -m venv /opt/coverset
ENV PATH=/opt/coverset/bin:$PATH PIP_NO_CACHE_DIR=1

# The dependencies go with an empty package first, so that a change of code reuses their layer.
COPY pyproject.toml requirements.txt ./
RUN mkdir -p app/coverset app/client/coverset_client && touch app/coverset/__init__.py README.md \
    && pip install -q -c requirements.txt ".${EXTRAS:+[$EXTRAS]}"
COPY README.md ./
COPY app app
RUN pip install -q --no-deps --force-reinstall .

FROM ${BASE_IMAGE}
# LightGBM needs libgomp1.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp coverset \
    && install -d -o coverset -g coverset /data /data/models /var/cache/coverset
COPY --from=build /opt/coverset /opt/coverset
COPY --chown=10001:10001 models/*.toml /data/models/
ENV PATH=/opt/coverset/bin:$PATH \
    COVERSET_MODELS_DIR=/data/models \
    NUMBA_CACHE_DIR=/var/cache/coverset
USER 10001:10001
WORKDIR /data
# Compile the kernels now. On another kind of processor, the first start compiles them again.
RUN python -c "import coverset.blackbox.sklearn.upload.preload, coverset.service.background as u; u.warm_up()"

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["coverset"]
CMD ["serve", "--host", "0.0.0.0"]
