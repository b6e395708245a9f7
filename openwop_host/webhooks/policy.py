"""The figures that discovery advertises and delivery keeps to."""

from openwop_host.engine.values import Json

SIGNATURE_ALGORITHMS = ["v1"]
MAX_ATTEMPTS = 8
FIRST_RETRY_MS = 2_000  # doubled each time
MAX_ELAPSED_MS = 600_000
TIMEOUT_MS = 10_000
RETENTION_DAYS = 14
RETENTION_MS = RETENTION_DAYS * 86_400_000
MAX_PAGE_SIZE = 100
MAX_PER_OWNER = 100
LANES = 2  # attempts in flight for one subscription


def advertised() -> Json:
    return {
        "signatureAlgorithms": SIGNATURE_ALGORITHMS,
        "retryPolicy": {"maxAttempts": MAX_ATTEMPTS, "backoff": "exponential", "maxElapsedMs": MAX_ELAPSED_MS},
        "deadLetter": {"retentionDays": RETENTION_DAYS, "maxPageSize": MAX_PAGE_SIZE},
    }
