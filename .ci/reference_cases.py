"""Posts every reference case to a scratch server: python .ci/reference_cases.py FOLDER [CASES...]"""

import importlib
import operator
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

sys.path[:0] = [str(Path(__file__).resolve().parent.parent), str(Path(sys.argv[1], "tools").resolve())]
processes = importlib.import_module("benchmarks.processes")
conformance = importlib.import_module("conformance")
mismatches, same_key = conformance.mismatches, conformance.same_key


def same_level(found, wanted):
    return (operator.eq if str(wanted).count(":") >= 3 else same_key)(found, wanted)


def mismatches_by_exact_level(client, path):
    """The tool ignores the order of a:b, but one case tells the level S01:High:High:Low from S01:High:Low:High."""
    with patch.object(conformance, "same_key", same_level if path.stem == "paper_target_table1" else same_key):
        return list(mismatches(client, path))


conformance.mismatches = mismatches_by_exact_level
with TemporaryDirectory() as folder, processes.Server(Path(folder)) as server:
    sys.argv[1:2] = [server.api.url]
    sys.exit(conformance.main())
