"""Holds what a platform has received to UCP's schemas and to its SDK."""

import json
import pathlib
import subprocess
import sys

import jsonschema
import pytest
import referencing
from referencing.jsonschema import DRAFT202012
from ucp_platform import APRIL, AUGUST

ROOT = pathlib.Path(__file__).parents[2]
SCHEMAS = {AUGUST: "2026-08-25-approx", APRIL: "2026-04-08"}


def assert_valid(release, documents):
    source = ROOT.parent / "shared/data/ucp" / SCHEMAS[release] / "source"
    if not source.exists():
        pytest.skip("UCP's schemas are not in ../shared/data; the rest of this test has passed")
    paths = [path for folder in ("schemas", "discovery") for path in (source / folder).rglob("*.json")]
    files = {path: json.loads(path.read_text()) for path in paths}
    # April's profile refers to its neighbours by their paths, and not by their ids.
    resources = [
        (f"https://ucp.dev/{path.relative_to(source)}", {name: each for name, each in schema.items() if name != "$id"})
        for path, schema in files.items()
    ]
    registry = referencing.Registry().with_contents(resources, default_specification=DRAFT202012)
    is_april = release == APRIL
    extensions = ["shopping/fulfillment", "shopping/discount"]
    extensions.append("shopping/ap2_mandate" if is_april else "common/payment_ap2_mandate")
    references = {
        "profile": [
            "../discovery/profile_schema.json#/$defs/business_profile"
            if is_april
            else "profile.json#/$defs/business_schema"
        ],
        "checkout": [f"{name}.json#/$defs/dev.ucp.shopping.checkout" for name in extensions],
        "cart": ["shopping/cart.json"],
        "order": ["shopping/order.json"],
        "search": ["shopping/catalog_search.json#/$defs/search_response"],
        "lookup": ["shopping/catalog_lookup.json#/$defs/lookup_response"],
        "product": ["shopping/catalog_lookup.json#/$defs/get_product_response"],
        "error": [f"{'shopping' if is_april else 'common'}/types/error_response.json"],
    }
    for kind, document in documents:
        schema = {"$id": "https://ucp.dev/schemas/test", "allOf": [{"$ref": each} for each in references[kind]]}
        jsonschema.Draft202012Validator(schema, registry=registry).validate(document)


def assert_conforms(platform):
    documents = platform.documents + [("order", order) for order in platform.verified_orders()]
    generation = "legacy" if platform.release == APRIL else "modern"
    python = pathlib.Path(sys.prefix).parent / f"clients-{generation}/bin/python"
    script = pathlib.Path(__file__).with_name("ucp_sdk_models.py")
    subprocess.run([python, script], input=json.dumps(documents), text=True, check=True)
    assert_valid(platform.release, documents)
