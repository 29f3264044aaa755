# From the repository's root:
#   docker build -f deploy/Dockerfile -t lookonce .
#   docker build -f deploy/Dockerfile -t lookonce-camera --target camera .

FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN python -m venv /opt/lookonce \
    && /opt/lookonce/bin/pip install --no-cache-dir ".[serve,video,heic]"

FROM python:3.14-slim AS base
COPY --from=build /opt/lookonce /opt/lookonce
ENV PATH=/opt/lookonce/bin:$PATH
RUN install -d -o 10001 -g 10001 /data
WORKDIR /data
USER 10001:10001

FROM base AS camera
ENTRYPOINT ["lookonce", "track", "--reconnect", "inf", "--csv", "events.csv"]

# It does not start without LOOKONCE_API_KEY or --no-auth.
FROM base AS server
EXPOSE 8000
HEALTHCHECK --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=5); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["lookonce", "serve", "--host", "0.0.0.0"]
