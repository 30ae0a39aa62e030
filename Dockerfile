FROM python:3.14-slim AS build

ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/booteval

# With the lakehouse, mlflow and s3 extras.
COPY requirements/image.txt /src/requirements/
RUN /opt/booteval/bin/pip install -r /src/requirements/image.txt

COPY pyproject.toml README.md /src/
COPY engine /src/engine
COPY workers /src/workers
COPY service /src/service
COPY cli /src/cli
RUN /opt/booteval/bin/pip install --no-deps /src

FROM python:3.14-slim

ENV PATH=/opt/booteval/bin:$PATH \
    PYTHONUNBUFFERED=1
COPY --from=build /opt/booteval /opt/booteval
RUN useradd --create-home --uid 10001 booteval

USER 10001
WORKDIR /home/booteval
# Compiles the kernels into ~/.cache. Numba reads a cache only where it may also write.
RUN python -c "from booteval.api.warmup import warm_up; warm_up()"

EXPOSE 8000
CMD ["booteval", "api", "--host", "0.0.0.0"]
