"""Rebuilds a model's shipped metric from the fit splits, or makes one for a model that has none.

python benchmarks/metrics.py SPLITS --model HuggingFaceTB/SmolLM2-360M-Instruct
python benchmarks/metrics.py SPLITS --model HuggingFaceTB/SmolLM2-1.7B-Instruct --keep-potential
python benchmarks/metrics.py SPLITS --model allenai/OLMo-2-0425-1B-Instruct

The shipped OLMo metric was fitted on plain chains, while the script corrects their sums, as a run does.
"""

from pathlib import Path

from chains import Bench, parser

SHIPPED = Path(__file__).parents[1] / "src/riemanninfer/metrics"
# The splits behind the shipped 1.7B potential.
LARGE = {"svamp": 482, "gsm8k": 1500, "math": 1000, "arc": 1500, "commonsenseqa": 1000, "strategyqa": 1200}


def main(options):
    bench = Bench(options)
    sizes = LARGE if options.large else bench.sizes["fit"]
    out = options.out or SHIPPED / f"{Path(options.model).name}.safetensors"
    keep = bench.planner().metric if options.keep_potential else None
    if keep and not keep.fitted:
        raise SystemExit(f"--keep-potential: no metric ships for {options.model}.")
    metric = bench.fit(bench.questions(bench.data("fit", sizes)), ", ".join(sizes), keep=keep)
    out.write_bytes(metric.to_bytes())
    print(f"Wrote {out}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--large", action="store_true", help="fit on about 6,700 questions, which takes a GPU")
    arguments.add_argument(
        "--keep-potential", action="store_true", help="keep the shipped potential, weights and calibration"
    )
    arguments.add_argument("--out", type=Path, help="by default the shipped file")
    main(arguments.parse_args())
