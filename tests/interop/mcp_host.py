"""Does with the official MCP client what a host would do with its settings."""

import asyncio
import json
import sys

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client


async def main(settings):
    (server,) = json.loads(settings)["mcpServers"].values()
    async with (
        httpx2.AsyncClient(headers=server["headers"], trust_env=False) as http,
        mcp.Client(streamable_http_client(server["url"], http_client=http)) as session,
    ):

        async def call(tool, **arguments):
            return (await session.call_tool(tool, arguments)).model_dump(by_alias=True)["structuredContent"]

        found = await call("search_catalog", catalog={"query": "mug"})
        line = {"item": {"id": found["products"][0]["variants"][0]["id"]}, "quantity": 1}
        print(json.dumps(await call("create_checkout", checkout={"line_items": [line]})))


asyncio.run(main(sys.argv[1]))
