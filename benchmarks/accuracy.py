"""Measures the shipped metrics on the test splits. Every part resumes from the workspace.

python benchmarks/accuracy.py SPLITS PART [--model M]

results     every method, calibration, coverage, fewer chains, adaptive sampling, and the ablation
label-free  a metric fitted on 400 maths questions without their answers, and with them
sums        plain chains against those whose wrong sums are corrected
solutions   choosing among the four published solutions to GSM8K's test questions
coverage    the share that is covered of unlike questions and texts, and of like ones with fixed answers
time        the time of adaptive sampling against that of 8 chains, in a batch and one question at a time
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pandas as pd
from chains import Bench, parser, row, table

from riemanninfer import Solver
from riemanninfer.evaluation.baselines import majority
from riemanninfer.evaluation.outcome import outcome, replayed
from riemanninfer.evaluation.scoring import coverage_curve
from riemanninfer.planning.candidates import Candidates, Pick
from riemanninfer.planning.coverage import is_covered
from riemanninfer.planning.decision import decide
from riemanninfer.planning.plan import plan
from riemanninfer.problems.reading import read_problems
from riemanninfer.sampling.jobs import trace_records
from riemanninfer.settings import Part

UNLIKE = Path(__file__).with_name("unlike.jsonl")
MATHS = {"fit": {"svamp": 200, "gsm8k": 200}, "test": {"svamp": 200, "gsm8k": 100}}
SOLUTIONS = {"fit": {"solutions": 200}, "test": {"solutions": 300}}


def compared(planners, questions):
    """Rows for the vote, and for `riemann` with each planner."""
    for problem, traces in questions:
        candidates = Candidates.of(problem, traces)
        yield row(problem, "majority", candidates, majority(candidates))
        for name, planner in planners.items():
            yield row(problem, name, candidates, decide(planner, problem, candidates).plan.pick)


def results(bench):
    shipped = bench.planner()
    ablations = {f"without {part}": shipped.lacking(part) for part in get_args(Part)}
    ablations = {"riemann": shipped, "unfitted": shipped.unfitted(), **ablations}
    methods = []
    ablated = []
    fewer = []
    for problem, traces in bench.questions(bench.data("test")):
        found = outcome(shipped, problem, traces)
        methods += [answer | {key: found[key] for key in ("id", "group", "covered")} for answer in found["answers"]]
        ablated += compared(ablations, [(problem, traces)])
        candidates = Candidates.of(problem, traces)
        planner = shipped.suited_to(problem)
        fewer.append(row(problem, "majority", candidates, majority(candidates)))
        for count in (1, 2, 3, 4, 5):
            first = candidates.among(range(count))
            fewer.append(row(problem, f"riemann of {count}", first, plan(planner, first).pick))
        fewer.append(row(problem, "adaptive", *replayed(planner, candidates)))
        fewer.append(row(problem, "adaptive, unfitted", *replayed(planner.unfitted(), candidates)))

    table("Accuracy %, and gain over majority", methods)
    table("Tokens a question", methods, show=lambda scores: f"{scores['tokens']:.0f}")
    table("Against the plain probe", [m for m in methods if m["method"] in ("probe", "riemann")], against="probe")
    chosen = pd.DataFrame(methods).query("method in ('majority', 'riemann')")
    print("Covered:", chosen.groupby(chosen.id.str.partition("-")[0]).covered.mean().to_dict(), chosen.covered.mean())
    covered = chosen[chosen.covered.astype(bool)] if shipped.metric.fitted else chosen
    table("Calibration error where covered", covered, show=lambda scores: f"{scores['calibration_error']:.3f}")
    for method, rows in chosen.groupby("method"):
        curve = coverage_curve(rows.confidence, rows.correct)
        print(method, "on its surest", [curve[curve.coverage >= c].iloc[0].round(3).tolist() for c in (0.25, 0.5)])
    table("Fewer chains, against the vote of all", fewer)
    table("Their tokens", fewer, show=lambda scores: f"{scores['tokens']:.0f}")
    table("Ablation: gain over riemann", ablated, against="riemann")
    table("Ablation: gain over majority", ablated)


def label_free(bench):
    data = bench.data("fit", MATHS["fit"])
    unanswered = ((replace(problem, answer=None), traces) for problem, traces in bench.questions(data))
    planners = {
        "unfitted": bench.planner().unfitted(),
        "without answers": bench.planner(bench.fit(unanswered, "questions alone")),
        "with answers": bench.planner(bench.fit(bench.questions(data), "questions and answers")),
    }
    maths = {name: bench.sizes["test"][name] for name in MATHS["test"]}
    table("Gain over majority", compared(planners, bench.questions(bench.data("test", maths))))


def sums(bench):
    data = bench.data("test", MATHS["test"])
    rows = []
    for name, correct_sums in {"plain": False, "corrected": True}.items():
        found = compared({"riemann": bench.planner()}, bench.questions(data, correct_sums=correct_sums))
        rows += [each | {"method": f"{each['method']}, {name}"} for each in found]
    for against in ("majority, plain", "riemann, plain"):
        table(f"Gain over {against}", rows, against)
    table("Tokens a question", rows, "majority, plain", show=lambda scores: f"{scores['tokens']:.0f}")


def solutions(bench):
    planners = {"shipped": bench.planner(), "unfitted": bench.planner().unfitted()}
    for name, by_source in {"fitted": False, "fitted by source": True}.items():
        metric = bench.fit(bench.questions(bench.data("fit", SOLUTIONS["fit"])), "solutions", by_source=by_source)
        planners[name] = bench.planner(metric)
    rows = []
    for problem, traces in bench.questions(bench.data("test", SOLUTIONS["test"])):
        rows += compared(planners, [(problem, traces)])
        rows.append(row(problem, "strongest", Candidates.of(problem, traces), Pick(3, 0)))  # the file lists it last
    for against in ("majority", "strongest"):
        table(f"Gain over {against}", rows, against)


def coverage(bench):
    """By distance alone: an open question is taken for maths. The rest of UNLIKE was used to design the rule."""
    held_out = bench.folder / "unlike.jsonl"
    held_out.write_text("".join(line for line in UNLIKE.read_text().splitlines(True) if "-test-" in line))
    fixed = {name: size for name, size in bench.sizes["test"].items() if name not in MATHS["test"]}
    sets = [bench.questions(str(held_out), samples=4), bench.questions(bench.data("test", fixed))]
    planner = bench.planner()
    for questions in [*sets, bench.questions(bench.data("test", {"solutions": 100}))]:
        rows = [
            {
                "set": f"{problem.id.partition('-')[0]}, {problem.kind}",
                "covered": is_covered(planner, Candidates.of(problem, traces).nodes, problem),
            }
            for problem, traces in questions
        ]
        print(pd.DataFrame(rows).groupby("set").covered.agg(["sum", "size"]), flush=True)


def timing(bench):
    solver = Solver(**bench.settings)
    usual = solver.settings
    problems = list(read_problems(bench.data("test", {"svamp": 100, "gsm8k": 100})))
    solver.solve("What is 2 + 2?")
    for name, batches in {"a batch": [problems], "one at a time": [[one] for one in problems[::10]]}.items():
        rows = []
        for adaptive in (False, True):
            settings = usual.replace(adaptive=adaptive)
            planner = replace(solver.planner, adaptive=adaptive)
            start = time.perf_counter()
            answered = [
                question
                for batch in batches
                for question in zip(batch, trace_records(solver.model, batch, settings, planner), strict=True)
            ]
            seconds = time.perf_counter() - start
            tokens = sum(trace.spent for _, traces in answered for trace in traces)
            print(f"{name}, adaptive={adaptive}: {seconds:.1f} seconds, {tokens} tokens", flush=True)
            method = "adaptive" if adaptive else "riemann"
            for problem, traces in answered:
                found = outcome(planner, problem, traces)["answers"]
                names = {"riemann": method} | ({} if adaptive else {"majority": "majority"})
                facts = {"id": problem.id, "group": problem.group}
                rows += [each | facts | {"method": names[each["method"]]} for each in found if each["method"] in names]
        table(f"Gain over the vote of all chains, {name}", rows)


PARTS = {
    "results": results,
    "label-free": label_free,
    "sums": sums,
    "solutions": solutions,
    "coverage": coverage,
    "time": timing,
}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("part", choices=PARTS)
    options = arguments.parse_args()
    PARTS[options.part](Bench(options))
