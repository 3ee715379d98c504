"""Rebuilds a model's shipped metric from the fit splits, or makes one for a model that has none.

python benchmarks/metrics.py SPLITS --model HuggingFaceTB/SmolLM2-360M-Instruct
python benchmarks/metrics.py SPLITS --model HuggingFaceTB/SmolLM2-1.7B-Instruct --keep-potential
python benchmarks/metrics.py SPLITS --model allenai/OLMo-2-0425-1B-Instruct

The shipped 360M and OLMo potentials had as many questions of each split, but another draw of those with fixed answers.
OLMo's was fitted on plain chains, where the script corrects their sums, and its budget is from `--only budget`.
"""

from pathlib import Path

from chains import Bench, parser

from riemanninfer.planning import subject
from riemanninfer.planning.metric import Metric, question_hash
from riemanninfer.training.subject import fit_subjects
from riemanninfer.training.training_set import TrainingSet

SHIPPED = Path(__file__).parents[1] / "src/riemanninfer/metrics"
# The splits behind the shipped 1.7B potential.
LARGE = {"svamp": 482, "gsm8k": 1500, "math": 1000, "arc": 1500, "commonsenseqa": 1000, "strategyqa": 1200}
# What questions are about is learned without their chains, so every model can afford this many.
SUBJECTS = {"arc": 200, "commonsenseqa": 200, "strategyqa": 120}
BUDGET = {"svamp": 50, "gsm8k": 80, "arc": 25, "commonsenseqa": 25, "strategyqa": 20}


def with_new_budget(bench, metric):
    """On questions that its potential has not seen."""
    seen = set(metric.arrays["questions"].tolist())
    questions = bench.questions(bench.data("fit", BUDGET, skipped=max(bench.sizes["fit"].values())))
    unseen = (question for question in questions if question_hash(question[0].question) not in seen)
    budget = bench.fit(unseen, "unseen questions", keep=metric).parameters.budget
    return Metric(metric.parameters.model_copy(update={"budget": budget}), metric.arrays)


def with_wider_subjects(bench, metric):
    parts = bench.features(bench.questions(bench.data("fit", SUBJECTS), samples=1, max_new_tokens=1))
    others = {name: array for name, array in metric.arrays.items() if not name.startswith(subject.PREFIX)}
    return Metric(metric.parameters, others | fit_subjects(parts, TrainingSet.join(parts), seed=0))


def main(options):
    bench = Bench(options)
    sizes = LARGE if options.large else bench.sizes["fit"]
    out = options.out or SHIPPED / f"{Path(options.model).name}.safetensors"
    metric = bench.planner().metric if options.keep_potential or options.only else None
    if metric and not metric.fitted:
        raise SystemExit(f"No metric ships for {options.model}, so there is none to keep.")
    if not options.only:
        metric = bench.fit(bench.questions(bench.data("fit", sizes)), ", ".join(sizes), keep=metric)
    metric = with_new_budget(bench, metric) if options.only == "budget" else with_wider_subjects(bench, metric)
    out.write_bytes(metric.to_bytes())
    print(f"Wrote {out}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--large", action="store_true", help="fit on about 6,700 questions, which takes a GPU")
    arguments.add_argument(
        "--keep-potential", action="store_true", help="keep the shipped potential, weights and calibration"
    )
    arguments.add_argument("--only", choices=["subjects", "budget"], help="keep all else of the shipped metric")
    arguments.add_argument("--out", type=Path, help="by default the shipped file")
    main(arguments.parse_args())
