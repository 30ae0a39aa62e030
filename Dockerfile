FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore

# With the mlflow and s3 extras.
COPY requirements/image.txt /src/requirements/
RUN pip install -r /src/requirements/image.txt

COPY pyproject.toml README.md /src/
COPY engine /src/engine
COPY workers /src/workers
COPY service /src/service
COPY cli /src/cli
RUN pip install --no-deps /src && useradd --create-home --uid 10001 booteval

USER 10001
WORKDIR /home/booteval
# Compiles the kernels into ~/.cache. Numba reads a cache only where it may also write.
RUN python -c "from booteval.api.warmup import warm_up; warm_up()"

EXPOSE 8000
CMD ["booteval", "api", "--host", "0.0.0.0"]
