"""What Stripe's own SDK says of its API: each request's parameters, and each object's nullable members.

Run as a script, it prints those for the SDK of the environment that runs it.
"""

import functools
import hashlib
import json
import os
import pathlib
import re
import subprocess
import sys
import typing

REQUESTS = {
    "POST /v1/payment_intents": "PaymentIntentCreateParams",
    "POST /v1/payment_intents/*/capture": "PaymentIntentCaptureParams",
    "POST /v1/payment_intents/*/cancel": "PaymentIntentCancelParams",
    "POST /v1/payment_methods": "PaymentMethodCreateParams",
    "POST /v1/checkout/sessions": "checkout.SessionCreateParams",
    "POST /v1/checkout/sessions/*/expire": "checkout.SessionExpireParams",
    "POST /v1/refunds": "RefundCreateParams",
    "POST /v1/disputes/*": "DisputeUpdateParams",
    "POST /v1/test_helpers/shared_payment/granted_tokens": "test_helpers.shared_payment.GrantedTokenCreateParams",
    "GET /v1/payment_intents": "PaymentIntentListParams",
    "GET /v1/checkout/sessions": "checkout.SessionListParams",
    "GET /v1/refunds": "RefundListParams",
    "GET /v1/disputes": "DisputeListParams",
    "GET /v1/webhook_endpoints": "WebhookEndpointListParams",
}
OBJECTS = {
    "payment_intents": "PaymentIntent",
    "sessions": "checkout.Session",
    "refunds": "Refund",
    "disputes": "Dispute",
}


def members(annotation, module):
    """A type as a tree of its members' names. "*" stands for any index or key."""
    if isinstance(annotation, str | typing.ForwardRef):
        names = {**vars(typing), "StripeContext": object, **vars(module)}
        annotation = eval(getattr(annotation, "__forward_arg__", annotation), names)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (dict, list):
        return {"*": members(arguments[-1], module)}
    if origin is typing.Literal:
        return {}
    if origin:
        return {name: tree for each in arguments for name, tree in members(each, module).items()}
    if not hasattr(annotation, "__required_keys__"):
        return {}
    return {
        name: members(each, sys.modules[annotation.__module__]) for name, each in annotation.__annotations__.items()
    }


def describe():
    import importlib

    def find(package, dotted):
        *path, name = dotted.split(".")
        try:
            return getattr(importlib.import_module(".".join([package, *path])), name)
        except ModuleNotFoundError:
            return None

    requests = {request: find("stripe.params", name) for request, name in REQUESTS.items()}
    nullable = {
        path: [
            name for name, kind in find("stripe", name).__annotations__.items() if type(None) in typing.get_args(kind)
        ]
        for path, name in OBJECTS.items()
    }
    version = importlib.import_module("stripe._api_version")._ApiVersion.CURRENT
    parameters = {request: members(kind, None) for request, kind in requests.items() if kind}
    return {"version": version, "parameters": parameters, "nullable": nullable}


@functools.cache
def sdk(is_preview=False):
    """The stable or the preview SDK's description. It is kept beside that SDK, since reading it takes seconds."""
    folder = pathlib.Path(sys.prefix).parent / ("stripe-preview" if is_preview else "requirements")
    kept = folder / f"types-{hashlib.sha256(pathlib.Path(__file__).read_bytes()).hexdigest()[:12]}.json"
    if not kept.exists():
        fresh = kept.with_suffix(f".{os.getpid()}")
        fresh.write_bytes(subprocess.run([folder / "bin/python", __file__], check=True, stdout=subprocess.PIPE).stdout)
        fresh.rename(kept)
    return json.loads(kept.read_text())


def unknown_parameter(method, path, names, version):
    """The first of `names` that the SDK for that API version lacks."""
    request = method + " " + re.sub(r"/(pi|cs|dp|re|spt)_\w+", "/*", path)
    for name in names:
        tree = sdk(version.endswith(".preview"))["parameters"].get(request, {})
        for step in name.replace("]", "").split("["):
            tree = tree.get(step, tree.get("*")) if tree is not None else None
        if tree is None:
            return name
    return None


if __name__ == "__main__":
    json.dump(describe(), sys.stdout)
