"""An MCP server on standard input and output, for any list of tools."""

from collections.abc import Callable, Sequence
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ranpilot import __version__
from ranpilot.campaign.world import Tool


def described(tool: Tool, output_schema: dict[str, Any] | None = None) -> types.Tool:
    """Return a tool as an MCP client is told about it."""
    spec = tool.spec()
    return types.Tool(
        name=spec.name,
        description=spec.description,
        input_schema=spec.parameters,
        output_schema=output_schema,
        annotations=types.ToolAnnotations(read_only_hint=not tool.is_action, open_world_hint=False),
    )


def result(text: str, data: dict[str, Any] | None = None, *, is_error: bool = False) -> types.CallToolResult:
    """Return a call's result."""
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=data, is_error=is_error)


def serve(
    instructions: str, tools: Sequence[types.Tool], call: Callable[[str, dict[str, Any]], types.CallToolResult]
) -> None:
    """Serve until the client closes the connection.

    Calls run one at a time, on a thread, so that pings are answered.
    """

    async def run() -> None:
        one_at_a_time = anyio.CapacityLimiter(1)

        async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
            return types.ListToolsResult(tools=list(tools))

        async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
            return await anyio.to_thread.run_sync(call, params.name, params.arguments or {}, limiter=one_at_a_time)

        server: Server[Any] = Server(
            "ranpilot", version=__version__, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)
