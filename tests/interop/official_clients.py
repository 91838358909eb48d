"""Searches, buys and reads a refusal with whichever official MCP or A2A client is installed."""

import asyncio
import contextlib
import importlib.metadata
import json
import sys
import uuid


def major(package):
    return int(importlib.metadata.version(package).split(".")[0])


@contextlib.asynccontextmanager
async def over_mcp(url, headers):
    import mcp
    from mcp.client.streamable_http import streamable_http_client

    http = importlib.import_module("httpx2" if major("mcp") >= 2 else "httpx").AsyncClient(
        headers=headers, trust_env=False
    )
    async with contextlib.AsyncExitStack() as stack:
        transport = streamable_http_client(f"{url}/mcp", http_client=await stack.enter_async_context(http))
        if major("mcp") >= 2:
            session = await stack.enter_async_context(mcp.Client(transport))
            assert session.protocol_version == "2026-07-28"
        else:
            read, write, _ = await stack.enter_async_context(transport)
            session = await stack.enter_async_context(mcp.ClientSession(read, write))
            await session.initialize()
        assert [tool.name for tool in (await session.list_tools()).tools] == ["search_flights", "create_checkout"]

        async def call(operation, arguments):
            result = (await session.call_tool(operation, arguments)).model_dump(by_alias=True)
            if result["isError"]:
                return json.loads(result["content"][0]["text"])["error"]["code"]
            return result["structuredContent"]

        yield call


@contextlib.asynccontextmanager
async def over_a2a(url, headers):
    import httpx
    from a2a import types
    from a2a.client import A2ACardResolver, ClientConfig, ClientFactory

    async with httpx.AsyncClient(headers=headers, trust_env=False) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        assert [skill.id for skill in card.skills] == ["flight-search", "travel-checkout"]
        client = ClientFactory(ClientConfig(httpx_client=http, streaming=False)).create(card)

        async def send(data):
            message = {"messageId": str(uuid.uuid4()), "parts": [{"data": data}]}
            if major("a2a-sdk") == 0:
                (reply,) = [event async for event in client.send_message(types.Message(role="user", **message))]
                return reply.parts[0].root.data
            from google.protobuf.json_format import MessageToDict, ParseDict

            request = ParseDict({"message": {"role": "ROLE_USER", **message}}, types.SendMessageRequest())
            (reply,) = [event async for event in client.send_message(request)]
            return MessageToDict(reply)["message"]["parts"][0]["data"]

        async def call(operation, arguments):
            try:
                reply = await send({"action": operation, "input": arguments})
                return reply.get("error", reply)
            except Exception as error:
                return str(error)

        yield call


async def main(protocol, url, token, search):
    async with {"mcp": over_mcp, "a2a": over_a2a}[protocol](url, {"Authorization": f"Bearer {token}"}) as call:
        found = await call("search_flights", {**json.loads(search), "adults": 2})
        checkout = {"quote_id": found["quote"]["id"], "merchant_id": "demo-travel-seller", "currency": "EUR"}
        bought, refused = await call("create_checkout", checkout), await call("create_checkout", checkout)
    print(json.dumps({"bought": bought, "refused": refused}))


asyncio.run(main(*sys.argv[1:]))
