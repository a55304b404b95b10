# Rscript fit_lme4.R DATA.csv FAMILY FORMULA...
# Prints the last model's deviance, then the seconds spent fitting, then those spent on Satterthwaite's tests.
suppressMessages(library(lmerTest))
options(warn = -1)
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
seconds <- function(code) system.time(suppressMessages(code))[["elapsed"]]
invisible(seconds(summary(lmer(Reaction ~ Days + (1 | Subject), sleepstudy))))

fitting <- testing <- 0
for (text in arguments[-(1:2)]) {
  model_formula <- as.formula(text)
  fitting <- fitting + seconds(model <- if (arguments[2] == "binomial") {
    glmer(model_formula, rows, binomial)
  } else {
    lme4::lmer(model_formula, rows, REML = FALSE)
  })
}
if (arguments[2] == "gaussian") testing <- seconds(summary(as_lmerModLmerTest(model)))
cat(-2 * as.numeric(logLik(model)), fitting, testing, "\n")
