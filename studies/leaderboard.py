"""Makes and checks the boards that studies/leaderboard/boards.yaml lists.

Usage: python studies/leaderboard.py run|replay BOARD...

`run` tunes every method, seals a study of the tuned methods in records/, runs it and verifies it. The same command
resumes it. The board's folder then holds the search's journal, the tuned config, the plan and the scores.

`replay` needs no record. It repeats five runs of the plan, picked at random, and compares them with the stored scores.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import collect
import pandas as pd
import torch
import yaml

import noisegraph
from noisegraph import study
from noisegraph.config import load_config

HERE = Path(__file__).with_suffix("")
BOARDS = yaml.safe_load((HERE / "boards.yaml").read_text())
# Every shortlist has the baselines, sieve, and the strongest rival of sieve on the boards of all methods.
ALWAYS = ("standard", "smoothed_lr", "label_propagation", "correct_and_smooth", "sieve", "erase")
REPLAYS = 5
INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()


def run(name, workers):
    folder, record = HERE / name, Path("records", name)
    if (folder / "record.json").exists():
        sys.exit(f"{name} is finished. To run it again and replace its scores, delete {folder / 'record.json'}.")
    source = Path(noisegraph.__file__).parent
    commit = subprocess.check_output(["git", "log", "-1", "--format=%h", "."], cwd=source, text=True).strip()
    if not record.exists():
        chosen = {"training.method": {"sweep": shortlist(name, workers)}} if "shortlist" in BOARDS[name] else {}
        tune(name, BOARDS[name]["trials"], workers, chosen)
        (folder / "plan.yaml").write_text(yaml.safe_dump(plan(name), sort_keys=False, width=120))
        study.seal(folder / "plan.yaml", record)
    study.run(record, workers=workers)
    verified = study.verify(record, replay=REPLAYS)
    collect.scores(record).to_csv(folder / "scores.csv", lineterminator="\n")
    facts = {"commit": commit, "instructions": INSTRUCTIONS, "head": verified.head, "verified": verified.assurances}
    (folder / "record.json").write_text(json.dumps(facts, indent=2) + "\n")


def tune(name, trials, workers, overrides):
    board = BOARDS[name]
    return noisegraph.tune(
        HERE / "search.yaml",
        HERE / name / "tuned.yaml",
        trials=trials,
        draws=board["draws"],
        also_try=HERE / "published.yaml",
        overrides=board["search"] | overrides,
        workers=workers,
    )


def shortlist(name, workers):
    """The methods of every shortlist, and the others whose first trials score best on the noisy validation labels."""
    pilot = {method: trial.score for method, trial in tune(name, 1, workers, {}).best.items()}
    others = sorted((method for method in pilot if method not in ALWAYS), key=pilot.get, reverse=True)
    return [*ALWAYS, *others[: BOARDS[name]["shortlist"]]]


def plan(name):
    board = BOARDS[name]
    arm = {"name": name, "runs": f"1-{board['runs']}"}
    if (noise := board["search"]["noise"]["type"]) != "given":
        arm["overrides"] = {"noise.type": {"sweep": ["clean", *noise["sweep"]]}}
    seen = [f"A search of {board['trials']} trials for each method, on noisy validation labels and other run ids."]
    if "shortlist" in board:
        seen += [f"The first trial of every method. The best {board['shortlist']} joined {', '.join(ALWAYS)}."]
    return {
        "title": f"Tuned methods under label noise: {name}",
        "question": board["question"],
        "seen": [*seen, *board["seen"], "No run with this plan's seeds."],
        "experiment": "tuned.yaml",
        "arms": [arm],
    }


def replay(name):
    folder = HERE / name
    (arm,) = yaml.safe_load((folder / "plan.yaml").read_text())["arms"]
    specs = load_config(folder / "tuned.yaml", arm.get("overrides"))
    configs = {(spec.noise.type, spec.training.method): spec.config for spec in specs}
    stored = pd.read_csv(folder / "scores.csv", index_col=collect.CELL).filter(like="run_").stack().dropna()
    gaps = []
    for (noise, method, metric, column), score in stored.sample(REPLAYS).items():
        result = noisegraph.run_experiment(configs[noise, method], int(column.removeprefix("run_")))
        again = 100 * result["test_cls"][metric]
        print(f"{name}, {noise}, {method}, {column}: stored {score:.2f}, now {again:.2f}")
        gaps.append(abs(again - score))
    if max(gaps) > 0.01:
        then = json.loads((folder / "record.json").read_text())["instructions"]
        sys.exit(
            "The scores differ. They repeat exactly only on the same kind of processor. "
            f"This board ran with {then}, and this machine has {INSTRUCTIONS}. "
            "A processor with AVX512 keeps to AVX2 if you set ATEN_CPU_CAPABILITY=avx2."
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["run", "replay"])
    parser.add_argument("boards", nargs="+", choices=list(BOARDS))
    parser.add_argument("--workers", type=int, help="The runs at a time, for `run`.")
    args = parser.parse_args()
    for name in args.boards:
        if args.action == "run":
            run(name, args.workers)
        else:
            replay(name)
