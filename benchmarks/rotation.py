"""Whether it helps to rotate the options between a question's chains. The product does not: no gain has shown.

python benchmarks/rotation.py SPLITS [--model M]
"""

from dataclasses import replace
from string import ascii_uppercase

import numpy as np
from chains import Bench, parser, row, table

from riemanninfer import Solver
from riemanninfer.evaluation.baselines import majority
from riemanninfer.planning.candidates import Candidates
from riemanninfer.planning.plan import plan
from riemanninfer.sampling.jobs import driver_for
from riemanninfer.sampling.sampler import Sampler


def rotated(problem, by):
    return replace(problem, choices=problem.choices[by:] + problem.choices[:by], answer=None)


def rotating(engine, problem, settings):
    """A job whose nth chain sees the options moved up by n."""
    samplers = [Sampler(engine, rotated(problem, n % len(problem.choices)), settings) for n in range(settings.samples)]
    chains = [sampler.sample(n) for n, sampler in enumerate(samplers)]
    return samplers[0].run(chains)


def turned_back(problem, traces):
    """Candidates whose answers are in the question's own letters."""
    found = Candidates.of(problem, traces)
    letters = list(ascii_uppercase[: len(problem.choices)])
    labels = np.array(
        [(letters.index(a) + n) % len(letters) if a in letters else -1 for n, a in enumerate(found.answers)]
    )
    return replace(found, labels=labels, correct=labels == letters.index(problem.answer))


def compare(bench, questions):
    solver = Solver(**bench.settings, adaptive=False)
    driver = driver_for(solver.model, solver.settings)
    jobs = (rotating(driver.engine, problem, solver.settings) for problem, _ in questions)
    rows = []
    for number, traces in driver.as_completed(jobs, lambda *_: None):
        problem, plain = questions[number]
        planner = solver.planner.suited_to(problem).lacking("crossings")
        for name, candidates in {"": Candidates.of(problem, plain), ", rotated": turned_back(problem, traces)}.items():
            rows.append(row(problem, f"majority{name}", candidates, majority(candidates)))
            rows.append(row(problem, f"riemann{name}", candidates, plan(planner, candidates).pick))
    for against in ("majority", "riemann"):
        table(f"Gain over {against}", rows, against)


if __name__ == "__main__":
    bench = Bench(parser(__doc__).parse_args())
    sizes = {"arc": 100, "commonsenseqa": 100}
    compare(bench, list(bench.questions(bench.data("test", sizes))))
