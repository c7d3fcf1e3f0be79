FROM python:3.11-slim-bookworm

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore NUMBA_CACHE_DIR=/var/cache/monitor

COPY requirements/runtime.txt /tmp/runtime.txt
RUN pip install --requirement /tmp/runtime.txt

COPY pyproject.toml README.md /tmp/source/
COPY monitor /tmp/source/monitor
RUN pip install --no-deps /tmp/source \
    && rm -r /tmp/source /tmp/runtime.txt \
    && useradd --uid 10001 --create-home monitor \
    && install --directory --owner monitor "$NUMBA_CACHE_DIR"

USER 10001
WORKDIR /home/monitor

# Compile the kernels now, or every new container would do so before its first reading.
# Small inputs are parsed without one, and the search for silent series comes after five seconds.
RUN { echo time,a,b; seq --format '%.0f,1,2' 1767225600 1767425600; } > warm.csv \
    && monitor run warm.csv --follow --until-idle 8 --state warm-state --listen 127.0.0.1:0 \
    && monitor run warm.csv --detector normal \
    && monitor run warm.csv --detector hotelling \
    && monitor run warm.csv --detector score --threshold 3 \
    && rm -r warm*

EXPOSE 9464
ENTRYPOINT ["monitor"]
