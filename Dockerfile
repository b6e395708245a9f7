FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/inbox && /opt/inbox/bin/pip install --no-cache-dir -c constraints.txt ".[postgres]"

FROM python:3.11-slim
# For backup and restore. It must be no older than the database server.
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group inbox && install -d -o inbox -g inbox -m 700 /data
COPY --from=build /opt/inbox /opt/inbox
ENV PATH=/opt/inbox/bin:$PATH INBOX_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["openwop-inbox", "serve", "--host", "0.0.0.0"]
