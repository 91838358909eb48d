"""The installed wheel's answer for a file or, with no argument, for each line of input. A line may name a call."""

import json
import pathlib
import sys

import counterfoil_verify


def answer(request):
    call = request.pop("call", None)
    try:
        if not call:
            return counterfoil_verify.verify(request).details
        spent, unrevoked = request.pop("spent", {}), request.pop("unrevoked", [])
        result = getattr(counterfoil_verify, call)(**request)
        if isinstance(result, counterfoil_verify.Pending):
            result = result.redeem(spent, unrevoked=unrevoked)
    except counterfoil_verify.UnusableInput as error:
        return {"unusable": str(error)}
    names = ["accepted", "ap2_error", "reason", "amount", "statuses", "explanation", "details"]
    return {"spent": spent, **{name: getattr(result, name) for name in names}}


for line in [pathlib.Path(sys.argv[1]).read_text()] if sys.argv[1:] else sys.stdin:
    print(json.dumps(answer(json.loads(line))))
