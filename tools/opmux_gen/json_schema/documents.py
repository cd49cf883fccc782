"""The JSON Schema of each kind of file, from the table of fields. It accepts all that the readers do, and some more."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..frontend import fields
from ..frontend.yaml.field_types import BOOLEAN, JsonSchema, array, either, identifier, in_any_case, with_commas
from ..model.backend import DEVICE_KEYS, KEY_SYNONYMS, KNOWN_KEYS, ROCM, ROCM_KEYS
from ..model.dtypes import DTYPES, SPELLINGS


def json_schema(kind: str, added_keys: Sequence[str] = ()) -> str:
    """`added_keys` are the backends that backend files bring."""
    root, definitions = _document(kind, added_keys)
    flag = either(BOOLEAN, in_any_case(("true", "false", "yes", "no", "on", "off")))
    heading = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"opmux: {kind} file"}
    return json.dumps(heading | root | {"definitions": {"flag": flag, **definitions}}, indent=2) + "\n"


def _document(kind: str, added_keys: Sequence[str]) -> tuple[JsonSchema, dict[str, JsonSchema]]:
    """The schema of the whole file, and the definitions that it refers to."""
    if kind == "operators":
        keys = sorted({*KNOWN_KEYS, *KEY_SYNONYMS, *added_keys})
        return array(fields.ENTRY.schema), {
            "dtypes": fields.dtype_list([spelling for spelling, name in SPELLINGS.items() if DTYPES[name].cpp_type]),
            "kernel": identifier("::").schema,
            "keys": either({"enum": [*added_keys, ROCM]}, with_commas("|".join(keys))),  # the `enum` is for completion
        }
    if kind == "heuristics":
        devices = [key.lower() for key in (*DEVICE_KEYS, *added_keys)]
        return array(fields.TEMPLATE.schema), {
            "devices": either({"enum": devices}, in_any_case(devices)),
            "keys": {"enum": [*DEVICE_KEYS, *added_keys, *ROCM_KEYS]},
        }
    if kind == "backend":
        return fields.BACKEND.schema, {}
    return either(fields.SELECTION.schema, array(fields.OPERATOR_NAME)), {}
