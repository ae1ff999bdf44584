"""Loads the Avro schemas and Protobuf descriptors that a job file names."""

import json
import math
from pathlib import Path
from typing import Any

from hushsketch.config.protoc import compile_proto

VALID_SCALE = "hushsketch.scale"  # what marks a decimal in a parsed schema
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"


def parsed_avro(schema: Any, named: dict[str, Any]) -> Any:
    """Adds its named types to `named`."""
    import fastavro  # only Avro jobs pay for the import

    return fastavro.parse_schema(_lenient(schema), named)


def _lenient(schema: Any) -> Any:
    """Writers register defaults and decimals for which fastavro would refuse the whole schema."""
    if isinstance(schema, list):
        return [_lenient(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {name: _lenient(value) for name, value in schema.items() if name != "default"}
    if schema.get("logicalType") == "decimal":
        kept |= {"logicalType": None, VALID_SCALE: _valid_scale(schema)}
    return kept


def _valid_scale(decimal: dict[str, Any]) -> int | None:
    """Kafka Connect means any scale that it writes, though Avro allows only some."""
    scale, precision, size = decimal.get("scale", 0), decimal.get("precision"), decimal.get("size")
    if type(scale) is not int or type(precision) is not int:
        return None
    fits = decimal.get("type") != "fixed" or precision <= math.log10(2) * (8 * (size or 0) - 1)
    is_valid = 0 <= scale <= precision and precision > 0 and fits
    return scale if is_valid or decimal.get("connect.name") == _CONNECT_DECIMAL else None


def avro_schema(given: Any) -> dict[str, Any]:
    """From a file's path, or the schema itself."""
    schema = given
    if isinstance(given, str | Path):
        content = _content(given)
        try:
            schema = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{given} is not JSON ({error}); name an .avsc file") from None
    if not isinstance(schema, dict) or schema.get("type") != "record":
        raise ValueError('the schema must be an Avro record: {"type": "record", ...}')
    try:
        parsed_avro(schema, {})
    except Exception as error:  # fastavro raises many unrelated kinds
        raise ValueError(f"this is not a valid Avro schema ({error!r}); correct it") from None
    return schema


def descriptor_set(given: Any) -> bytes:
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from google.protobuf.message import DecodeError

    content = _content(given) if isinstance(given, str | Path) else given
    if isinstance(given, str | Path) and Path(given).suffix == ".proto":
        path = Path(given).expanduser().resolve()
        try:
            content = compile_proto({path.name: content.decode(errors="replace")}, path.parents)
        except ValueError as error:
            raise ValueError(
                f"{error}; correct it, and put what it imports in its folder or one above"
            ) from None
    try:
        if any(file.message_type for file in FileDescriptorSet.FromString(content).file):
            return bytes(content)
    except (DecodeError, TypeError):
        pass
    raise ValueError(
        "this is not a Protobuf descriptor set; name a .proto file, or make one with "
        "`protoc --include_imports --descriptor_set_out=FILE.desc FILE.proto`"
    )


def either_schema(given: Any) -> dict[str, Any] | bytes:
    is_avro = isinstance(given, dict) or str(given).lower().endswith((".avsc", ".json"))
    if isinstance(given, str | Path) and not is_avro:
        is_avro = _content(given).startswith(b"{")
    return avro_schema(given) if is_avro else descriptor_set(given)


def plain_avro_schema(given: Any) -> dict[str, Any]:
    """`avro_schema` may be applied to bytes of another version, so it must be a plain one."""
    schema, named = avro_schema(given), dict[str, Any]()
    _takes_bytes(parsed_avro(schema, named), named, ())
    return schema


def _content(path: str | Path) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise ValueError(f"can't read {path}: {error.strerror}; check the path") from None


def _takes_bytes(schema: Any, named: dict[str, Any], within: tuple[str, ...]) -> bool:
    if isinstance(schema, str):
        return _takes_bytes(named[schema], named, within) if schema in named else schema != "null"
    if isinstance(schema, list):
        for branch in schema:
            _takes_bytes(branch, named, within)
        return True
    kind = schema["type"]
    if kind in ("record", "error"):
        if schema["name"] in within:
            raise ValueError(f"{schema['name']} contains itself; list it under `schemas` instead")
        inside = (*within, schema["name"])
        return sum(_takes_bytes(field["type"], named, inside) for field in schema["fields"]) > 0
    if kind == "array" and not _takes_bytes(schema["items"], named, within):
        raise ValueError("an array's items hold no data; give them a type other than null")
    if kind == "map":
        _takes_bytes(schema["values"], named, within)
    return kind != "null" and schema.get("size") != 0
