# Built from app/client. Use the Python that the model was made with: a pickled lambda needs it.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE}
ARG LIBRARIES
COPY . /src
RUN python3 -m venv /opt/model && /opt/model/bin/pip install -q --no-cache-dir "/src[wrap]" $LIBRARIES
ENV PATH=/opt/model/bin:$PATH
USER 10001:10001
WORKDIR /model
ENTRYPOINT ["coverset", "wrap"]
