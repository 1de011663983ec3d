"""Stand-ins for `gh` and for GitHub's API on loopback, with one pull request: o/r#7.

Each query is validated against GitHub's published schema, and so is each answer.
"""

import functools
import sys

from graphql import build_schema, graphql_sync

from support.node_tools import node_modules
from support.parts import git
from support.trackers import TOKEN
from support.web import Server

# Takes only flags that gh's manual has, and refuses what GitHub would.
GH = """
import argparse, json, pathlib, subprocess, sys
here = pathlib.Path(sys.argv[0]).parent.parent
kept, url = here / "pr.json", "https://github.example/o/r/pull/7"
parser = argparse.ArgumentParser(allow_abbrev=False)
pr = parser.add_subparsers(required=True).add_parser("pr").add_subparsers(dest="verb")
listing, create, edit = (pr.add_parser(v, allow_abbrev=False) for v in ("list", "create", "edit"))
listing.add_argument("--head")
listing.add_argument("--state", choices=["open", "closed", "merged", "all"])
listing.add_argument("--json")
create.add_argument("--head", required=True)
create.add_argument("--title", required=True)
create.add_argument("--draft", action="store_true")
edit.add_argument("url", choices=[url])
for verb in (create, edit):
    verb.add_argument("--base")
    verb.add_argument("--body-file", required=True, choices=["-"])
args = parser.parse_args()
if (here / "logged-out").exists():
    sys.exit("To get started with GitHub CLI, please run:  gh auth login")
if args.verb == "list":
    found = [{"url": url + "1", "isCrossRepository": True}]
    found += [{"url": url, "isCrossRepository": False}] * kept.exists()
    print(json.dumps([{key: one[key] for key in args.json.split(",")} for one in found]))
    sys.exit()
body = sys.stdin.read()
assert len(body) <= 65536 and kept.exists() == (args.verb == "edit")
if args.verb == "create":
    subprocess.run(["git", "-C", here / "remote", "show-ref", "-q", args.head], check=True)
kept.write_text(json.dumps({**vars(args), "body": body}))
print(url)
"""

WRITERS = ("ana", "me", "helper[bot]")


@functools.cache
def _published_schema():
    file = node_modules("github") / "@octokit/graphql-schema/schema.graphql"
    return build_schema(file.read_text("utf-8"), assume_valid=True, no_location=True)


def give_remote(project):
    """Push main to a new bare repository, and put `gh` on the project's PATH."""
    git(project.scratch, "init", "-q", "--bare", "remote")
    git(project.root, "remote", "add", "origin", str(project.scratch / "remote"))
    git(project.root, "push", "-qu", "origin", "main")
    (project.bin / "gh").write_text(f"#!{sys.executable} -S{GH}")
    (project.bin / "gh").chmod(0o755)


def _pages(nodes):
    """A connection, in pages of two."""

    def page(info, first, after=None, **_):
        end = int(after or 0) + min(first, 2)
        more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[int(after or 0) : end], "pageInfo": more}

    return page


class Storage(Server):
    """Where GitHub keeps the logs of jobs."""

    def __init__(self):
        super().__init__()
        self.logs = {}

    def answer(self, request):
        return 200, self.logs[request.path].encode(), {}


class PullRequest(Server):
    def __init__(self, remote, storage):
        super().__init__()
        self.remote, self.storage, self.schema = remote, storage, _published_schema()
        self.threads, self.reviews, self.comments, self.checks = [], [], [], {}
        self.env = {"GITHUB_API_URL": self.url, "GH_TOKEN": TOKEN}

    def head(self):
        return git(self.remote, "rev-parse", "ralph/default")

    def thread(self, path, line, text, by="ana", comment=(), **fields):
        id = f"PRRT_{len(self.threads)}"
        thread = {"id": id, "isResolved": False, "path": path, "diffSide": "RIGHT"}
        thread |= {"originalLine": line, "comments": {"nodes": []}, **fields}
        self.reply(thread, text, by, **dict(comment))
        self.threads.append(thread)
        return thread

    def reply(self, thread, text, by="ana", **fields):
        nodes = thread["comments"]["nodes"]
        lines = git(self.remote, "show", f"ralph/default:{thread['path']}").split("\n")
        hunk = ["@@ -0,0 +1 @@", *(f"+{line}" for line in lines[: thread["originalLine"]])]
        said = self._said(f"{thread['id']}_{len(nodes)}", text, by)
        where = {"diffHunk": "\n".join(hunk), "originalCommit": {"oid": self.head()}}
        nodes.append(said | where | {"state": "SUBMITTED", "pullRequestReview": said} | fields)
        return nodes[-1]

    def review(self, text, by="ana", state="CHANGES_REQUESTED"):
        self.reviews.append(self._said(f"PRR_{len(self.reviews)}", text, by) | {"state": state})

    def check(self, name, conclusion="FAILURE", log=None):
        job = sum(map(len, self.checks.values())) + 1
        if log:
            self.storage.logs[f"/{job}"] = log
        run = {"__typename": "CheckRun", "name": name, "conclusion": conclusion, "databaseId": job}
        run["checkSuite"] = {"app": {"slug": "github-actions"}}
        self.checks.setdefault(self.head(), []).append(run)

    def status(self, name, state, description):
        status = {"context": name, "state": state, "description": description}
        self.checks.setdefault(self.head(), []).append({"__typename": "StatusContext", **status})

    def answers(self, thread=None):
        comments = thread["comments"]["nodes"] if thread else self.comments
        return [one["body"].partition("\n")[0] for one in comments if one["viewerDidAuthor"]]

    def _said(self, id, text, by):
        return {
            "id": id,
            "body": text,
            "isMinimized": False,
            "viewerDidAuthor": by == "me",
            "author": {"__typename": "Bot" if "[bot]" in by else "User", "login": by},
            "authorCanPushToRepository": by in WRITERS,
        }

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        match request.method, request.path.split("/")[1:]:
            case "POST", ["graphql"]:
                query, variables = request.body["query"], request.body["variables"]
                done = graphql_sync(self.schema, query, self._root(), None, variables)
                return 200, done.formatted, {}
            case "GET", ["repos", "o", "r", "actions", "jobs", job, "logs"]:
                if f"/{job}" in self.storage.logs:
                    return 302, b"", {"Location": f"{self.storage.url}/{job}"}
        return 404, {"message": "Not Found"}, {}

    def _root(self):
        checks = self.checks.get(self.head())
        commit = {"oid": self.head(), "statusCheckRollup": checks and {"contexts": _pages(checks)}}
        request = {
            "__typename": "PullRequest",
            "id": "PR_7",
            "reviewThreads": _pages(self.threads),
            "latestOpinionatedReviews": _pages(self.reviews),
            "comments": {"nodes": self.comments},
            "commits": {"nodes": [{"commit": commit}]},
        }
        repository = {"pullRequest": lambda info, number: {7: request}[number]}

        def reply(info, input):
            [thread] = (t for t in self.threads if t["id"] == input["pullRequestReviewThreadId"])
            return {"comment": self.reply(thread, input["body"], "me")}

        def comment(info, input):
            assert input["subjectId"] == request["id"]
            self.comments.append(self._said("IC", input["body"], "me"))
            return {"subject": request}

        return {
            "repository": lambda info, owner, name, **_: {("o", "r"): repository}[owner, name],
            "addPullRequestReviewThreadReply": reply,
            "addComment": comment,
        }
