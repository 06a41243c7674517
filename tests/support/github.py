"""A fake of GitHub's GraphQL API on loopback, which the real `gh` reaches as its proxy."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.created = []
        self.open = []
        # The host of every request, also of those that were turned away.
        self.contacted = []
        self.refusal = None
        self.default_branch = "main"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def environment(self, home):
        proxy = f"http://127.0.0.1:{self.server_port}"
        return {
            "GH_CONFIG_DIR": str(home / "gh"),
            "GH_HOST": "github.localhost",
            "GH_TOKEN": "dummy",
            "GH_PROMPT_DISABLED": "1",
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "false",
            "HTTP_PROXY": proxy,
            "HTTPS_PROXY": proxy,
        }

    def answer(self, query, variables):
        operation = re.search(r"(?:query|mutation) (\w+)", query)[1]
        owner = variables.get("owner", "acme")
        if operation == "PullRequestCreate":
            return self._create(variables["input"])
        if operation in ("UpdatePullRequest", "ConvertPullRequestToDraft"):
            return self._change(variables["input"], is_draft=operation != "UpdatePullRequest")
        if operation in ("PullRequestList", "PullRequestForBranch"):
            head = variables.get("headBranch")
            nodes = [node for node in self.open if node.get("headRefName", head) == head]
            listing = {"nodes": nodes, "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}
            return {"data": {"repository": {"pullRequests": listing}}}
        repository = {
            "id": f"id-of-{owner}",
            "name": "app",
            "owner": {"login": owner},
            "viewerPermission": "WRITE",
            "defaultBranchRef": {"name": self.default_branch},
        }
        key = "repo_000" if operation == "RepositoryNetwork" else "repository"
        return {"data": {key: repository}}

    def _create(self, fields):
        is_too_long = len(fields["title"]) > 256 or len(fields["body"]) > 65_536
        if refusal := self.refusal or (is_too_long and "too long"):
            return {"errors": [{"message": refusal}]}
        self.created.append(fields)
        request = self.add_open(fields["headRefName"], fields["body"], fields.get("draft", False))
        answer = {"id": request["id"], "url": request["url"]}
        return {"data": {"createPullRequest": {"pullRequest": answer}}}

    def add_open(self, branch, body, is_draft=False):
        number = len(self.open) + 1
        request = {"id": str(number), "url": f"http://github.localhost/acme/app/pull/{number}"}
        request |= {"headRefName": branch, "headRepositoryOwner": {"login": "acme"}}
        self.open.append(request | {"body": body, "isDraft": is_draft})
        return request

    def _change(self, fields, is_draft):
        if self.refusal:
            return {"errors": [{"message": self.refusal}]}
        (request,) = (node for node in self.open if node["id"] == fields["pullRequestId"])
        request |= {"isDraft": True} if is_draft else {"body": fields["body"]}
        return {"data": {}}


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.contacted.append(self.path.partition(":")[0])
        self.send_error(502)

    def do_POST(self):
        self.server.contacted.append(self.headers["Host"])
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.dumps(self.server.answer(request["query"], request.get("variables") or {}))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data.encode())

    def log_message(self, *arguments):
        """Keep the access log out of the test output."""
