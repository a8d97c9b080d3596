"""A stand-in for W&B's server, on loopback: enough for the real client, agent and workspaces library."""

import gzip
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ENTITY = "lab"
KEY = "0123456789abcdef0123456789abcdef01234567"


class StandIn(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.runs = defaultdict(lambda: {"history": [], "summary": {}})
        self.uploads = {}
        self.views = []
        self.sweep = None
        self.jobs = []
        """The parameters that agents are handed, in turn. The n-th job's run is `job{n}`."""
        self.handed = 0
        self.stop_by_agent = self.stop_by_run = lambda name: False
        """Whether to stop a run now, by either of W&B's two ways."""
        self.hang = self.refuse = lambda operation: False
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def of_type(self, job_type):
        return [run for run in self.runs.values() if run.get("jobType") == job_type]

    def handle_error(self, request, address):
        pass  # A client that has given up leaves a broken pipe.

    def stream(self, name, body):
        run, files = self.runs[name], body.get("files", {})
        run["history"] += map(json.loads, files.get("wandb-history.jsonl", {}).get("content", []))
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run["summary"] = json.loads(line)
        if body.get("preempting"):
            run["preempting"] = True
        if body.get("complete"):
            run["exit_code"] = body["exitcode"]
        return {"stopped": self.stop_by_run(name)}

    def graphql(self, operation, given):
        project = {"id": "p", "name": given.get("project") or given.get("projectName")}
        project["entity"] = {"id": "e", "name": given.get("entity") or given.get("entityName") or ENTITY}
        match operation:
            case "Viewer" | "GetViewer" | "GetDefaultEntity":
                viewer = {"id": "u", "entity": ENTITY, "username": ENTITY, "name": ENTITY, "flags": "{}"}
                return {"viewer": viewer | {"email": None, "admin": False, "teams": {"edges": []}}}
            case "UpsertBucket":
                name = given.get("name") or given["id"]
                run = self.runs[name]
                run.update({key: value for key, value in given.items() if value is not None})
                project["name"] = run["project"]
                bucket = {"id": name, "name": name, "displayName": run.get("displayName"), "project": project}
                return {"upsertBucket": {"bucket": bucket | {"config": run["config"]}, "inserted": True}}
            case "RunResumeStatus":
                bucket = None
                if run := self.runs.get(given["name"]):
                    bucket = {"id": run["name"], "name": run["name"], "config": run["config"], "tags": []}
                    bucket |= {
                        "historyLineCount": len(run["history"]),
                        "logLineCount": 0,
                        "eventsLineCount": 0,
                    }
                    bucket |= {"historyTail": json.dumps([*map(json.dumps, run["history"][-1:])])}
                    bucket |= {"summaryMetrics": json.dumps(run["summary"]), "wandbConfig": '{"t": 1}'}
                    bucket |= {"eventsTail": "[]"}
                return {"model": project | {"bucket": bucket}}
            case "RunStoppedStatus":
                return {"project": {"run": {"stopped": self.stop_by_run(given["runId"])}}}
            case "CreateRunFiles":
                files = [
                    {"name": name, "uploadUrl": f"{self.url}/upload/{given['run']}/{name}"}
                    for name in given["files"]
                ]
                return {"createRunFiles": {"runID": given["run"], "uploadHeaders": [], "files": files}}
            case "ArtifactType":
                return {"project": {"artifact": None}}
            case "CreateArtifact":
                name = given["input"]["artifactCollectionName"]
                artifact = {"id": name, "state": "PENDING", "artifactSequence": {"latestArtifact": None}}
                return {"createArtifact": {"artifact": artifact}}
            case "CreateArtifactManifest" | "UpdateArtifactManifest":
                file = {"id": "f", "uploadUrl": f"{self.url}/upload/manifest", "uploadHeaders": []}
                return {operation[0].lower() + operation[1:]: {"artifactManifest": {"id": "m", "file": file}}}
            case "CreateArtifactFiles":
                nodes = [
                    {"uploadUrl": f"{self.url}/upload/{file['artifactID']}/{file['name']}"}
                    | {"uploadHeaders": [], "artifact": {"id": file["artifactID"]}}
                    for file in given["input"]["artifactFiles"]
                ]
                return {"createArtifactFiles": {"files": {"edges": [{"node": node} for node in nodes]}}}
            case "CommitArtifact":
                return {"commitArtifact": {"artifact": {"id": given["artifactID"], "digest": ""}}}
            case "ClientIDMapping":
                return {"clientIDMapping": {"serverID": given["clientID"]}}
            case "UpsertSweep":
                self.sweep = given
                return {"upsertSweep": {"sweep": {"name": "sw1", "project": project}}}
            case "SweepWithRuns":
                return {"project": {"sweep": {"config": self.sweep["config"], "runs": {"edges": []}}}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "agent"}}}
            case "Heartbeat":
                return {
                    "agentHeartbeat": {"commands": json.dumps(self._commands(json.loads(given["runState"])))}
                }
            case "UpsertView2":
                self.views.append(given | {"id": "view"})
                return {"upsertView": {"view": {"id": "view", "name": given["name"]}, "inserted": True}}
            case "View":
                return {"project": {"allViews": {"edges": [{"node": view} for view in self.views]}}}
        return {}

    def _commands(self, running):
        if running:
            return [{"type": "stop", "run_id": name} for name in running if self.stop_by_agent(name)]
        if not self.jobs:
            return [{"type": "exit"}]
        self.handed += 1
        program = re.search(r"^program: (.*)", self.sweep["config"], re.MULTILINE)[1]
        arguments = {key: {"value": value} for key, value in self.jobs.pop(0).items()}
        return [{"type": "run", "run_id": f"job{self.handed}", "program": program, "args": arguments}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self._body()
        streams = self.path.endswith("/file_stream")
        if not (streams or self.path == "/graphql"):
            return self._answer(404, {})
        body = json.loads(body)
        operation = "stream" if streams else re.search(r"(?:query|mutation)\s+(\w+)", body["query"])[1]
        server.requests.append(operation)
        if server.hang(operation):
            server.closing.wait()
        elif server.refuse(operation):
            self._answer(401, {"errors": [{"message": "permission denied"}]})
        elif streams:
            self._answer(200, server.stream(self.path.split("/")[-2], body))
        else:
            self._answer(200, {"data": server.graphql(operation, body.get("variables") or {})})

    def do_PUT(self):
        self.server.uploads[self.path] = self._body()
        self._answer(200, {})

    def _body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _answer(self, status, content):
        text = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass
