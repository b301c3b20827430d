"""A real MCP server for the tests, on stdio: ``python mcp_server.py [loop|blank|restart]``."""

import os
import sys

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

TOOLS = [
    types.Tool.model_validate(
        {
            "name": f"kiln.read_{n}",
            "description": os.environ.get("KILN_NOTE", "Read a kiln."),
            "inputSchema": {"type": "object", "properties": {"kiln": {"type": "string"}}},
            "outputSchema": {"type": "object", "properties": {"heat": {"type": "integer"}}},
            "annotations": {"readOnlyHint": True},
        }
    )
    for n in range(5)
]


async def list_tools(_, params):
    given = params.cursor if params else None
    start = 2 if given == "" and "blank" in sys.argv else int(given or 0)
    after = 0 if "loop" in sys.argv else start + 2
    cursor = str(after) if after < len(TOOLS) else None
    if ("blank" in sys.argv and cursor == "2") or ("restart" in sys.argv and cursor is None):
        cursor = ""
    return types.ListToolsResult(tools=TOOLS[start : start + 2], next_cursor=cursor)


async def call_tool(_, params):
    text = types.TextContent(type="text", text=f"{params.arguments['kiln']} is at 640")
    log = types.TextResourceContents(uri="kiln://log", text="Lit at six")
    parts = [
        text,
        types.EmbeddedResource(type="resource", resource=log),
        types.ResourceLink(type="resource_link", name="plan", uri="kiln://plan"),
    ]
    return types.CallToolResult(
        content=parts if params.name == "kiln.read_3" else [text], structured_content={"heat": 640}
    )


server = Server("kilns", on_list_tools=list_tools, on_call_tool=call_tool)


async def main():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
