"""python fit_mixedlm.py DATA.csv FAMILY FORMULA...  prints the last deviance and the seconds spent fitting."""

import sys
import time
import warnings

import mixedlm
import pandas as pd

warnings.simplefilter("ignore")
path, _, *formulas = sys.argv[1:]
rows = pd.read_csv(path)
mixedlm.lmer("Reaction ~ Days + (1 | Subject)", mixedlm.load_sleepstudy())
started = time.perf_counter()
for formula in formulas:
    fit = mixedlm.lmer(formula, rows, REML=False)
print(fit.deviance, time.perf_counter() - started, 0)
