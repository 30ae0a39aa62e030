FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 \
    PIP_NO_CACHE_DIR=1 \
    PIP_ROOT_USER_ACTION=ignore \
    NUMBA_CACHE_DIR=/home/booteval/.cache/numba

COPY requirements/runtime.txt /src/requirements/
RUN pip install -r /src/requirements/runtime.txt

COPY pyproject.toml README.md /src/
COPY engine /src/engine
COPY workers /src/workers
COPY service /src/service
COPY cli /src/cli
RUN pip install --no-deps /src && useradd --create-home --uid 10001 booteval

USER 10001
WORKDIR /home/booteval
RUN python -c "from booteval.api.warmup import warm_up; warm_up()"

EXPOSE 8000
CMD ["booteval", "api", "--host", "0.0.0.0"]
