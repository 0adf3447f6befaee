"""A loopback stand-in for the parts of GitHub's REST API that the gate uses, with GitHub's limits."""

import copy
import hashlib
import json
import re
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

PREFIX = "/api/v3"
BOT = "github-actions[bot]"


class Refusal(Exception):
    """Its arguments are a status and a message."""


def _stamp(seconds_ago=0):
    return datetime.fromtimestamp(time.time() - seconds_ago, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def _found(item):
    if item is None:
        raise Refusal(404, "Not Found")
    return item


def _comment_text(body):
    text = body.get("body")
    if not isinstance(text, str) or not text.strip() or len(text) > 65_536:
        raise Refusal(422, "Body is blank or too long (maximum is 65536 characters)")
    return text


class GitHubServer:
    repository = "acme/shop"
    token = "stand-in-actions-token"
    read_only_token = "stand-in-read-only-token"
    user_token = "stand-in-personal-token"  # It belongs to "maintainer".
    authors_token = "stand-in-authors-token"

    largest_page = 100

    def __init__(self):
        self.writers = {"author", "maintainer"}
        self.default_head = "0" * 40
        self.statuses = {}
        self.requests = []  # (method, path), with neither the prefix nor the query
        self.answers = []  # the status of each reply
        self.pulls = {}
        self.comments = {}
        self._last_id = 1000
        self._faults = []
        self._lock = threading.RLock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.github = self
        self._site = f"http://127.0.0.1:{self._http.server_port}"
        self.url = self._site + PREFIX
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def open_pull(self, number, head, base_sha="0" * 40, author="author", fork=False, base_ref="main"):
        """Calling it again is a push."""
        ours = {"id": 1, "full_name": self.repository, "default_branch": "main"}
        theirs = {"id": 2, "full_name": f"{author}/shop", "default_branch": "main"}
        with self._lock:
            self.pulls[number] = {
                "id": 500_000 + number,
                "number": number,
                "state": "open",
                "html_url": f"{self._site}/{self.repository}/pull/{number}",
                "user": _user(author),
                "head": {"sha": head, "ref": f"change-{number}", "repo": theirs if fork else ours},
                "base": {"sha": base_sha, "ref": base_ref, "repo": ours},
            }
            return copy.deepcopy(self.pulls[number])

    def close_pull(self, number, merged=False):
        with self._lock:
            self.pulls[number].update(state="closed", merged=merged)
            return copy.deepcopy(self.pulls[number])

    def comment(self, number, author, body, edited=False):
        """A number that no pull request has is an issue's. An author of None is a deleted account."""
        with self._lock:
            self._last_id += 1
            kind, now = "pull" if number in self.pulls else "issues", _stamp()
            self.comments[self._last_id] = {
                "id": self._last_id,
                "user": _user(author),
                "body": body,
                "created_at": _stamp(60) if edited else now,
                "updated_at": now,
                "html_url": f"{self._site}/{self.repository}/{kind}/{number}#issuecomment-{self._last_id}",
                "issue_url": f"{self.url}/repos/{self.repository}/issues/{number}",
            }
            return copy.deepcopy(self.comments[self._last_id])

    def state(self, sha):
        posted = self.statuses.get(sha)
        return posted[-1]["state"] if posted else None

    def our_comments(self, number):
        """The bodies, marker included, of the Actions token's comments."""
        with self._lock:
            return [each["body"] for each in self._thread(number) if each["user"] == _user(BOT)]

    def fail_next(self, status, times=1, headers=None, path=None, after_effect=False, method=None):
        """Fails requests whose path contains `path`. A status of None or 0 drops the connection.

        With `after_effect`, it waits for a write, which takes effect before it fails.
        """
        with self._lock:
            self._faults += [(status, headers or {}, path or "", after_effect, method)] * times

    def answer(self, method, target, headers, raw):
        """The status, headers and JSON bytes of the reply."""
        url = urlsplit(target)
        path = url.path.removeprefix(PREFIX)
        with self._lock:
            self.requests.append((method, path))
            fault = self._take_fault(method, path)
            if not fault or fault[3]:
                try:
                    status, extra, data = self._serve(method, url, headers, raw)
                except Refusal as refusal:
                    status, extra, data = refusal.args[0], {}, {"message": refusal.args[1]}
            if fault:
                status, extra, data = fault[0], fault[1], {"message": "A failure that the test asked for"}
            content = json.dumps(data).encode()
            if method == "GET" and status == 200 and not fault:
                extra["ETag"] = f'W/"{hashlib.sha256(content).hexdigest()}"'
                if headers.get("If-None-Match") == extra["ETag"]:
                    status, extra, content = 304, {"ETag": extra["ETag"]}, b""
            self.answers.append(status)
            return status, extra, content

    def _take_fault(self, method, path):
        for index, (_, _, part, after_effect, only) in enumerate(self._faults):
            if part in path and only in (None, method) and not (after_effect and method == "GET"):
                return self._faults.pop(index)
        return None

    def _serve(self, method, url, headers, raw):
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        people = {self.user_token: "maintainer", self.authors_token: "author"}
        login = {self.token: BOT, self.read_only_token: BOT, **people}.get(token)
        if scheme.lower() not in ("bearer", "token") or not login:
            raise Refusal(401, "Bad credentials")
        if url.path == f"{PREFIX}/user" and login != BOT:
            return 200, {}, _user(login)
        if url.path == f"{PREFIX}/user" or (method != "GET" and token == self.read_only_token):
            raise Refusal(403, "Resource not accessible by integration")
        inside = _found(re.fullmatch(f"{PREFIX}/repos/{self.repository}(/.*|)", url.path))[1]
        parts, query = [unquote(part) for part in inside.split("/")[1:]], dict(parse_qsl(url.query))
        if method != "GET":
            return 201 if method == "POST" else 200, {}, self._write(method, parts, json.loads(raw), login)
        data = self._read(parts, query)
        return (200, *self._page(data, url.path, query)) if isinstance(data, list) else (200, {}, data)

    def _read(self, parts, query):
        match parts:
            case []:
                return {"id": 1, "full_name": self.repository, "default_branch": "main"}
            case ["branches", "main"]:
                return {"name": "main", "commit": {"sha": self.default_head}}
            case ["pulls"]:
                wanted = query.get("state", "open")
                pulls = [pull for pull in self.pulls.values() if wanted in ("all", pull["state"])]
                return sorted(pulls, key=lambda pull: pull["number"], reverse=query.get("direction") != "asc")
            case ["pulls", number] if number.isdecimal():
                return _found(self.pulls.get(int(number)))
            case ["collaborators", login, "permission"]:
                users = [each["user"] for each in (*self.pulls.values(), *self.comments.values())]
                if login not in self.writers and _user(login) not in users:
                    raise Refusal(404, f"{login} is not a user")
                role = "write" if login in self.writers else "read"
                return {"permission": role, "role_name": role, "user": _user(login)}
            case ["issues", "comments"]:
                found = [
                    each for each in self.comments.values() if each["updated_at"] >= query.get("since", "")
                ]
                if "sort" in query:
                    found.sort(
                        key=lambda each: each[f"{query['sort']}_at"], reverse=query.get("direction") != "asc"
                    )
                return found
            case ["issues", number, "comments"] if number.isdecimal():
                _found(self.pulls.get(int(number)))
                return [each for each in self._thread(number) if each["updated_at"] >= query.get("since", "")]
        raise Refusal(404, "Not Found")

    def _write(self, method, parts, body, login):
        match method, parts:
            case "POST", ["statuses", sha]:
                return self._add_status(sha, body)
            case "POST", ["issues", number, "comments"] if number.isdecimal():
                _found(self.pulls.get(int(number)))
                return self.comment(int(number), login, _comment_text(body))
            case "PATCH", ["issues", "comments", number] if number.isdecimal():
                comment = _found(self.comments.get(int(number)))
                comment.update(body=_comment_text(body), updated_at=_stamp())
                return comment
        raise Refusal(404, "Not Found")

    def _add_status(self, sha, body):
        description = body.get("description") or ""
        if not re.fullmatch("[0-9a-f]{40}", sha):
            raise Refusal(422, f"No commit found for SHA: {sha}")
        if body.get("state") not in ("error", "failure", "pending", "success"):
            raise Refusal(422, "State is not included in the list")
        if len(description) > 140 or any(ord(character) > 0xFFFF for character in description):
            raise Refusal(422, "Description is over 140 characters, or has 4-byte Unicode")
        if sum(each.get("context") == body.get("context") for each in self.statuses.get(sha, [])) >= 1000:
            raise Refusal(422, "This SHA and context has reached the maximum number of statuses")
        self.statuses.setdefault(sha, []).append(body)
        return body

    def _thread(self, number):
        return [each for each in self.comments.values() if each["issue_url"].endswith(f"/{number}")]

    def _page(self, items, path, query):
        size, page = min(int(query.get("per_page", 30)), self.largest_page), int(query.get("page", 1))
        last = -(-len(items) // size)
        near = ({"prev": page - 1} if page > 1 else {}) | (
            {"next": page + 1, "last": last} if page < last else {}
        )
        links = [
            f'<{self._site}{path}?{urlencode(query | {"page": n})}>; rel="{rel}"' for rel, n in near.items()
        ]
        return {"Link": ", ".join(links)} if links else {}, items[(page - 1) * size : page * size]


class _Handler(BaseHTTPRequestHandler):
    def _reply(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.server.github.answer(self.command, self.path, self.headers, raw)
        if not status:
            return
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = _reply

    def log_message(self, *_):
        pass
