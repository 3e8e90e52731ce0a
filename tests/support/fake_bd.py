"""A stand-in for `bd` that keeps its issues in issues.json, in the folder where it runs.

A file there named `mode` makes it misbehave: "wrap", "fail", "babble", "hang", "hang-after-create",
or "slow-create", which finishes its write only when it is asked to stop.
"""

import argparse
import json
import os
import signal
import sys
import threading
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
commands = parser.add_subparsers(dest="command")
for name, valued, flags in (
    ("create", ["--title", "--notes", "--labels", "--priority", "--type"], []),
    ("list", ["--label", "--limit"], ["--all"]),
    ("close", ["id", "--reason"], []),
):
    command = commands.add_parser(name, allow_abbrev=False)
    for option in valued:
        command.add_argument(option)
    for flag in [*flags, "--json"]:
        command.add_argument(flag, action="store_true")
given = parser.parse_args()

for variable in ("BEADS_DIR", "BEADS_DB", "BD_DB"):  # each comes before the working folder
    os.chdir(os.environ.get(variable, "."))
mode = Path("mode").read_text() if Path("mode").exists() else ""
if mode in ("hang", "slow-create"):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
with Path("calls.jsonl").open("a") as calls:
    calls.write(json.dumps(sys.argv[1:]) + "\n")
if mode == "slow-create" and given.command == "create":
    signal.sigwait([signal.SIGTERM])
if mode == "fail":
    sys.exit("no beads database found")
if mode == "hang":
    threading.Event().wait()

file = Path("issues.json")
issues = json.loads(file.read_text()) if file.exists() else []
if given.command == "create":
    reply = {"id": f"bd-{len(issues) + 1}", "status": "open", "title": given.title, "notes": given.notes}
    reply |= {"labels": given.labels.split(","), "priority": int(given.priority)}
    issues.append(reply)
elif given.command == "close":
    reply = [issue for issue in issues if issue["id"] == given.id]
    if reply[0].get("blocked"):
        sys.exit(f"cannot close {given.id}: blocked by open issues [bd-0] (use --force to override)")
    reply[0] |= {"status": "closed", "close_reason": given.reason or "Closed"}
else:
    reply = [each for each in issues if given.label in each["labels"] and (given.all or each["status"] != "closed")]
    reply = reply[: int(given.limit or 50) or None]
if given.command != "list":
    Path("issues.new").write_text(json.dumps(issues))
    Path("issues.new").replace(file)
if mode == "hang-after-create" and given.command == "create":
    threading.Event().wait()
print("Hello!" if mode == "babble" else json.dumps({"schema_version": 1, "data": reply} if mode == "wrap" else reply))
