"""Where a verifier's server is, and which of its models is meant."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from sayseg.errors import UsageError

KEY_VARIABLE = "SAYSEG_VERIFIER_KEY"
TIMEOUT_VARIABLE = "SAYSEG_VERIFIER_TIMEOUT"


@dataclass(frozen=True)
class Address:
    url: str
    """The API's base, such as http://localhost:8000/v1."""
    model: str | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read URL or URL#model. A password may hold # or /, so an @ counts as credentials wherever it stands."""
        if "@" in text or "?" in text:
            raise UsageError(
                "the verifier's URL may not hold a user name, a password or a query, because results record it: "
                f"put the key in the environment variable {KEY_VARIABLE}. In a model's name, write @ as %40"
            )
        url, _, model = text.partition("#")
        if not _is_http(url):
            raise UsageError("the verifier's URL must be like http://localhost:8000/v1 or https://host/v1#model")
        url = url.rstrip("/").removesuffix("/chat/completions")
        return cls(url if urlsplit(url).path else f"{url}/v1", unquote(model) or None)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_host and parts.scheme in ("http", "https") and url.isprintable() and " " not in url
