"""Content hashes. They name what is stored, so their encoding is part of the store's format."""

import hashlib
import json

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


def canonical_json(value: object) -> str:
    """Encode a value with sorted keys and no spaces."""
    return _CANONICAL.encode(value)


def digest(value: object, length: int = 16) -> str:
    """Hash a JSON value, whatever the order of its keys."""
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()[:length]
