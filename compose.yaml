x-ragpipe: &ragpipe
  # A profile keeps a plain `docker compose up` to Qdrant alone.
  profiles: [ragpipe]
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    qdrant:
      condition: service_healthy
  # A variable with no value here is passed on from your shell or .env, if it is set there.
  environment:
    RAGPIPE_INDEX: http://qdrant:6333
    HF_TOKEN:
    RAGPIPE_EMBED_URL:
    RAGPIPE_EMBED_API_KEY:
    RAGPIPE_LLM_URL:
    RAGPIPE_LLM_MODEL:
    RAGPIPE_LLM_API_KEY:
    RAGPIPE_FILES_URL:
    RAGPIPE_SMB_USER:
    RAGPIPE_SMB_PASSWORD:
    RAGPIPE_LDAP_URL:
    RAGPIPE_LDAP_CA:
    RAGPIPE_LDAP_USER:
    RAGPIPE_LDAP_PASSWORD:
    RAGPIPE_OIDC_ISSUER:
    RAGPIPE_OIDC_CLIENT_ID:
    RAGPIPE_OIDC_CLIENT_SECRET:
    RAGPIPE_OIDC_USER_CLAIM:
    RAGPIPE_OIDC_REQUIRE:
    RAGPIPE_PUBLIC_URL:
    RAGPIPE_AUDIT_LOG:
    # Dates of validity and of files are read in local time.
    TZ: ${TZ:-Asia/Tokyo}

services:
  qdrant:
    image: qdrant/qdrant:v1.19.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:6333:6333
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
      # Qdrant's default lets any web page that you visit read a server on localhost.
      QDRANT__SERVICE__ENABLE_CORS: "false"
    volumes:
      - qdrant:/qdrant/storage
      - snapshots:/qdrant/snapshots
    healthcheck:
      # The image has no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/6333 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
      interval: 5s
      timeout: 3s
      retries: 20

  # docker compose run --rm ingest [OPTIONS]
  ingest:
    <<: *ragpipe
    # RAGPIPE_SHARE is a Windows share, smb://HOST/SHARE, to read in place of the folder.
    entrypoint: [ragpipe, ingest, "${RAGPIPE_SHARE:-documents}"]
    volumes: &documents
      - models:/models
      - type: bind
        source: ${RAGPIPE_DOCUMENTS:-./documents}
        target: /data/documents
        read_only: true
        bind:
          create_host_path: false

  # docker compose up -d sync
  sync:
    <<: *ragpipe
    restart: unless-stopped
    command: [ingest, "${RAGPIPE_SHARE:-documents}", --every, "${RAGPIPE_EVERY:-10m}"]
    volumes: *documents

  # docker compose up -d serve
  serve:
    <<: *ragpipe
    restart: unless-stopped
    command: [serve, --host, 0.0.0.0, --keys, /keys/keys.toml]
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - models:/models
      # For RAGPIPE_AUDIT_LOG=/data/audit.jsonl
      - audit:/data
      # The folder and not the file, so that the server sees a file that an editor has replaced.
      - type: bind
        source: ./keys
        target: /keys
        read_only: true
        bind:
          create_host_path: false
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /health HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200 '
      start_period: 2m

  # docker compose run --rm nightly
  nightly:
    profiles: [nightly]
    image: python:3.11
    depends_on:
      qdrant:
        condition: service_healthy
    working_dir: /ragpipe
    environment:
      XDG_CACHE_HOME: /cache
    volumes:
      - .:/ragpipe
      - nightly-environment:/ragpipe/.venv
      - nightly-cache:/cache
    entrypoint: [python, run.py, nightly, --url, "http://qdrant:6333"]

volumes:
  qdrant:
  snapshots:
  models:
  audit:
  nightly-environment:
  nightly-cache:
