# Any image with Python 3.11 or later, its venv module and CA certificates.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /src
COPY requirements.txt requirements-extras.txt ./
RUN python -m venv /opt/crawler && /opt/crawler/bin/pip install --no-cache-dir -r requirements-extras.txt
COPY pyproject.toml README.md LICENSE ./
COPY crawler crawler
RUN /opt/crawler/bin/pip install --no-cache-dir --no-deps . && /opt/crawler/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/crawler /opt/crawler
RUN mkdir /config /data && chown 10001:10001 /data
# /config holds seeds.txt and, if you have them, settings.py and your own components.
WORKDIR /config
# With TMPDIR on the volume, nothing else has to be writable.
ENV PATH=/opt/crawler/bin:$PATH \
    PYTHONPATH=/config \
    PYTHONUNBUFFERED=1 \
    TMPDIR=/data \
    CRAWLER_CRAWL_DIR=/data \
    CRAWLER_SETTINGS_FILE=/config
USER 10001:10001
VOLUME /data
ENTRYPOINT ["crawler"]
CMD ["crawl", "seeds"]
