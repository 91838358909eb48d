"""Parses [[kind, document], ...] from standard input with the installed ucp-sdk. It fails on the first misfit."""

import importlib
import importlib.metadata
import json
import sys

from pydantic import TypeAdapter

IS_OLDER = importlib.metadata.version("ucp-sdk").startswith("0.4")
AP2 = "shopping.ap2_mandate" if IS_OLDER else "common.payment_ap2_mandate"
MODELS = {
    "profile": ["ucp.BusinessSchema" if IS_OLDER else "profile.BusinessSchema"],
    "checkout": [f"{module}.Checkout" for module in ("shopping.fulfillment", "shopping.discount", AP2)],
    "cart": ["shopping.cart.Cart"],
    "order": ["shopping.order.Order"],
    "search": ["shopping.catalog_search.SearchResponse"],
    "lookup": ["shopping.catalog_lookup.LookupResponse"],
    "product": ["shopping.catalog_lookup.GetProductResponse"],
    "error": [f"{'shopping' if IS_OLDER else 'common'}.types.error_response.ErrorResponse"],
}

for kind, document in json.load(sys.stdin):
    for path in MODELS[kind]:
        module, name = path.rsplit(".", 1)
        model = getattr(importlib.import_module(f"ucp_sdk.models.schemas.{module}"), name)
        TypeAdapter(model).validate_python(document["ucp"] if path.startswith("ucp.") else document)
