#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""An MCP server on stdio that keeps notes in a folder.  Usage: notes.py FOLDER

It knows nothing of AF_NPAMP.  Its annotations tell npamp-gateway which tools
only read, so a rule can keep an agent from the others.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

folder = Path(sys.argv[1])


def path_of(name: str) -> Path:
    if not name.isalnum():
        raise ValueError("a note's name has only letters and digits")
    return folder / name


def list_notes() -> str:
    return " ".join(sorted(path.name for path in folder.iterdir()))


def read_note(name: str) -> str:
    return path_of(name).read_text()


def write_note(name: str, text: str) -> str:
    path_of(name).write_text(text)
    return "written"


# Each tool with its description, its parameters, and whether it only reads.
TOOLS: dict[str, tuple[Callable[..., str], str, list[str], bool]] = {
    "list_notes": (list_notes, "Name every note", [], True),
    "read_note": (read_note, "Read a note", ["name"], True),
    "write_note": (write_note, "Replace a note", ["name", "text"], False),
}


def initialize(params: Json) -> Json:
    return {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "notes", "version": "1"},
    }


def list_tools(params: Json) -> Json:
    tools = [
        {
            "name": name,
            "description": description,
            "inputSchema": {
                "type": "object",
                "properties": {key: {"type": "string"} for key in keys},
                "required": keys,
            },
            "annotations": {"readOnlyHint": reads},
        }
        for name, (_, description, keys, reads) in TOOLS.items()
    ]
    return {"tools": tools}


def call_tool(params: Json) -> Json:
    function = TOOLS[params["name"]][0]
    try:
        text, failed = function(**params.get("arguments", {})), False
    except (OSError, ValueError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


METHODS: dict[str, Callable[[Json], Json]] = {
    "initialize": initialize,
    "ping": lambda params: {},
    "tools/list": list_tools,
    "tools/call": call_tool,
}


def answer(request: Json) -> Json:
    method = METHODS.get(request["method"])
    if not method:
        return {"error": {"code": -32601, "message": "Method not found"}}
    try:
        return {"result": method(request.get("params", {}))}
    except (AttributeError, KeyError, TypeError) as error:
        return {"error": {"code": -32602, "message": f"Invalid params: {error}"}}


for line in sys.stdin.buffer:
    message = json.loads(line)
    if "id" in message and "method" in message:
        reply = {"jsonrpc": "2.0", "id": message["id"], **answer(message)}
        print(json.dumps(reply), flush=True)
