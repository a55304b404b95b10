"""Write the simulated trials and lme4's answers for them: python -m tests.gca.reference.make (needs lmerTest)."""

import subprocess
from pathlib import Path

import numpy as np

from examples.simulate.curves import Experiment, simulate

HERE = Path(__file__).parent
TRIALS = Experiment(
    groups=(8, 6), within=(3,), trials=4, bins=8, delays_ms=(150,), delay_sd_ms=200, items="counterbalanced",
    item_sd_ms=200, lost_trials=0.3, lost_bins=0.1,
)  # fmt: skip

if __name__ == "__main__":
    simulate(np.random.default_rng(7), TRIALS).drop("Total", "Proportion").write_csv(HERE / "trials.csv")
    subprocess.run(["Rscript", "lme4.R"], cwd=HERE, check=True)
