"""Python's values, to and from the JSON of `sqlcordon embed`."""

import base64
import json
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

DECODERS: dict[str, Callable[[Any], Any]] = {
    # int() by itself refuses more than 4,300 digits.
    "$int": lambda digits: int(Decimal(digits)),
    "$real": float,
    "$decimal": Decimal,
    "$bytes": base64.b64decode,
    "$date": date.fromisoformat,
    "$time": time.fromisoformat,
    "$timestamp": datetime.fromisoformat,
    "$object": dict,
}


def decode(text: bytes) -> Any:
    return json.loads(text, object_hook=_decode_tagged)


def encode(message: Mapping[str, Any]) -> bytes:
    return json.dumps(message, default=_encode_other, allow_nan=False).encode()


def exact(param: Any) -> Any:
    """JSON's reader would round an integer beyond 64 bits."""
    return {"$int": str(int(param))} if isinstance(param, int) and not isinstance(param, bool) else param


def _decode_tagged(members: dict[str, Any]) -> Any:
    tag = next(iter(members), "")
    try:
        return DECODERS[tag](members[tag]) if tag in DECODERS else members
    except ValueError:
        # Such as a time with the name of its zone, which stays text.
        return members[tag]


def _encode_other(value: object) -> Any:
    match value:
        case bytes() | bytearray() | memoryview():
            return {"base64": base64.b64encode(value).decode()}
        case datetime():
            return value.isoformat(" ")
        case Decimal():
            return format(value, "f")
        case date() | time() | UUID():
            return str(value)
        case timedelta():
            return f"{value // timedelta(microseconds=1)}us"
        case Mapping():
            return dict(value)
    raise TypeError(f"sqlcordon cannot send a {type(value).__name__}")
