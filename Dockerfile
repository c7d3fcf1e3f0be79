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
RUN printf 'time,a,b\n1767225600,1,2\n1767225601,2,3\n' > warm.csv \
    && for detector in auto normal hotelling; do \
        monitor run warm.csv --detector "$detector" --follow --until-idle 6 \
            --state "warm-$detector" --listen 127.0.0.1:0 || exit 1; \
    done \
    && rm -r warm*

EXPOSE 9464
ENTRYPOINT ["monitor"]
