"""The paper's Table 1 on a test set, beside the two baselines that need no other model, through a running ComfyUI.

python -m benchmarks.table1 vace [--server URL]
"""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from fw_core.errors import FilmWeaverError
from fw_core.script.formats.reading import open_script
from fw_core.script.plan import Defaults
from samples.queue_workflow import QueueError
from tools.baselines import table
from tools.paths import PACK
from tools.scene_rules import broken_rules


def main() -> None:
    """Checks the test set and, unless only that is asked, prints the table."""
    parser = ArgumentParser(description="Render a test set three ways, and print the paper's Table 1.")
    parser.add_argument(
        "workflow", help="vace, h3, storymem, ltx or script_to_film; or the path of your own API prompt"
    )
    parser.add_argument("--server", default="http://127.0.0.1:8188")
    parser.add_argument("--set", type=Path, default=Path(__file__).with_name("test_set.json"))
    parser.add_argument("--scenes", type=int, help="only the first so many")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--check", action="store_true", help="only check the set against the rules of Figure 11")
    arguments = parser.parse_args()
    path = Path(arguments.workflow)
    try:
        plans = open_script(arguments.set, Defaults(arguments.seconds))
        if broken := [f"{plan.title}: {rule}" for plan in plans for rule in broken_rules(plan)]:
            print("\n".join(broken), file=sys.stderr)
        if arguments.check:
            sys.exit(bool(broken))
        workflow = json.loads((path if path.suffix else PACK / "workflows" / "api" / f"{path}.json").read_bytes())
        print(table(arguments.server.rstrip("/"), workflow, plans[: arguments.scenes]))
    except (FilmWeaverError, QueueError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
