# SPDX-License-Identifier: MIT
"""A stand-in for a model's streaming API, which wants a key.

Usage: model_api.py PORT HEADER-FILE FIFO
Its second event waits for a line on FIFO, so a relay that buffers would hang.
"""

import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if f"Authorization: {self.headers['Authorization']}\n" != Path(sys.argv[2]).read_text():
            self.send_error(401)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(b"data: first\n\n")
        Path(sys.argv[3]).read_text()
        self.wfile.write(b"data: second\n\n")

    def do_TRACE(self) -> None:
        """Sends the request back, as RFC 9110 says, and with it any key."""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.headers.as_bytes())


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Model)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()
