"""Serve a stateful model over HTTP, on this machine alone. Each client gets a clone: shared weights, its own state.

POST   /clients        -> {"client": "/clients/ID"}
POST   /clients/ID     {"x": [1, 2]} -> {"mean": [1.0, 2.0]}
DELETE /clients/ID
"""

import argparse
import json
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import graphops
from graphops import Model, Signature

MAX_CLIENTS, MAX_BODY_BYTES = 1000, 1 << 24


def running_mean():
    """Return a model that answers each pair of numbers with the mean of all pairs so far."""
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [2], name="x")
        total, count = graphops.variable([0.0, 0.0]), graphops.variable(0.0)
        with graphops.control_dependencies([total.assign_add(x), count.assign_add(1)]):
            mean = total / count
    session = graphops.Session(graph)
    return Model(graph, session, {"serving_default": Signature(session, {"x": x}, {"mean": mean})})


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.model, self.clients = model, {}


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self):
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self.refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request may have up to {MAX_BODY_BYTES} bytes")
            return
        body = self.rfile.read(int(length))
        if self.path == "/clients":
            self.admit()
        elif signature := self.server.clients.get(self.path):
            self.run(signature, body)
        else:
            self.refuse(HTTPStatus.NOT_FOUND, "there is no such client")

    def do_DELETE(self):
        self.server.clients.pop(self.path, None)
        self.answer(HTTPStatus.OK, {})

    def admit(self):
        if len(self.server.clients) >= MAX_CLIENTS:
            self.refuse(HTTPStatus.SERVICE_UNAVAILABLE, "there are too many clients")
            return
        path = f"/clients/{secrets.token_urlsafe()}"
        self.server.clients[path] = self.server.model.clone().signatures["serving_default"]
        self.answer(HTTPStatus.CREATED, {"client": path})

    def run(self, signature, body):
        try:
            results = signature(**json.loads(body))
        except (graphops.GraphOpsError, ValueError, TypeError, RecursionError) as error:  # The state is unchanged.
            self.refuse(HTTPStatus.BAD_REQUEST, str(error).splitlines()[0])  # Later lines name this machine's files.
        else:
            self.answer(HTTPStatus.OK, {name: array.tolist() for name, array in results.items() if array is not None})

    def refuse(self, status, reason):
        self.answer(status, {"error": reason})

    def answer(self, status, document):
        body = json.dumps(document, default=lambda text: text.decode(errors="replace")).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", help="anything that graphops.load opens; by default, a running mean")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    options = parser.parse_args()
    with Server(graphops.load(options.model) if options.model else running_mean(), options.port) as server:
        print("Serving on http://{}:{}".format(*server.server_address), flush=True)
        server.serve_forever()
