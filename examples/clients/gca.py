"""A growth curve analysis with the standard library alone, as at the end of a PsychoPy script.

Usage: python gca.py ../data/target_looks.csv
"""

import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

URL = os.environ.get("TIMECOURSE_URL", "http://127.0.0.1:8000")
HEADERS = {"Prefer": "wait=30", "Authorization": "Bearer " + os.environ.get("TIMECOURSE_KEY", "")}


def ask(path, body=None, content_type="application/json"):
    """GET a path, or POST a body to it."""
    try:
        with urlopen(Request(URL + path, body, {**HEADERS, "Content-Type": content_type})) as reply:
            return reply.read()
    except HTTPError as refusal:
        raise RuntimeError(json.load(refusal)["detail"]) from None


dataset = json.loads(ask("/v1/datasets", Path(sys.argv[1]).read_bytes(), "application/octet-stream"))
request = {
    "dataset": dataset["id"],  # or the rows themselves, as a list of dictionaries
    "outcome": "Proportion",
    "time": "Time",
    "participant": "Subject",
    "conditions": ["Frequency", "Cohort"],
}
job = json.loads(ask("/v1/analyses/gca", json.dumps(request).encode()))
while job["status"] in ("queued", "running"):
    job = json.loads(ask(job["links"]["self"]))
if job["status"] != "succeeded":
    raise RuntimeError(job["error"] or job["status"])

Path("report.html").write_bytes(ask(job["links"]["report"]))
for effect in job["result"]["effects"]:
    print(effect["effect"], effect["p"])
