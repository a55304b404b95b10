# lme4's and lmerTest's answers for the requests in ../test_reference.py, at the best optimum of two optimisers.
suppressMessages(library(lmerTest))

with_time_terms <- function(rows) {
  times <- sort(unique(rows$Time))
  rows[paste0("ot", 1:3)] <- poly(times, 3)[match(rows$Time, times), ]
  rows
}
curves <- with_time_terms(read.csv("../../../examples/data/target_looks.csv", stringsAsFactors = TRUE))
trials <- with_time_terms(read.csv("trials.csv", stringsAsFactors = TRUE))
curves <- transform(curves, elogit = log((Looks + .5) / (Total - Looks + .5)), t1 = (Time - 300) / 1000,
                    precision = 1 / (1 / (Looks + .5) + 1 / (Total - Looks + .5)))
curves$t2 <- curves$t1^2
summed <- transform(trials, A = relevel(A, "a2"))
contrasts(summed$A) <- contr.sum(3)

best <- function(fit) {
  fits <- lapply(list(list("bobyqa", list(maxfun = 1e5, rhoend = 1e-9)),
                      list("nloptwrap", list(xtol_abs = 1e-10, ftol_abs = 1e-12, xtol_rel = 1e-10, maxeval = 1e5))),
                 function(how) suppressWarnings(suppressMessages(fit(how[[1]], how[[2]]))))
  fits[[which.max(sapply(fits, logLik))]]
}
linear <- function(formula, rows, reml = FALSE, weights = NULL) best(function(optimizer, options) {
  do.call(lmer, list(formula, rows, REML = reml, weights = weights,
                     control = lmerControl(optimizer = optimizer, optCtrl = options)))
})
logistic <- function(formula, rows) best(function(optimizer, options) {
  glmer(formula, rows, binomial, control = glmerControl(optimizer = optimizer, optCtrl = options, tolPwrss = 1e-12))
})

models <- list(
  design = linear(Proportion ~ (ot1 + ot2) * Frequency * Cohort + (ot1 + ot2 | Subject) +
                    (ot1 + ot2 | Subject:Frequency:Cohort), curves),
  design_base = linear(Proportion ~ (ot1 + ot2) * Cohort + (ot1 + ot2 | Subject) +
                         (ot1 + ot2 | Subject:Frequency:Cohort), curves),
  paper = linear(Proportion ~ (ot1 + ot2 + ot3) * Subject + ot1 * (Frequency + Cohort) +
                   (ot1 | Subject:Frequency:Cohort), curves),
  elogit_reml = linear(elogit ~ (ot1 + ot2) * Frequency + ot1 * Vocabulary + (ot1 + ot2 || Subject) +
                         (ot1 | Subject:Frequency), curves, TRUE, curves$precision),
  natural = linear(Proportion ~ 0 + Frequency / (t1 + t2) + (t1 | Subject / Cohort), curves),
  crossed = linear(Looks ~ (ot1 + ot2) * A + Group + (A + ot1 | Subject) + (ot1 | Item) + (1 | Subject:Item), summed, TRUE),
  counts = logistic(cbind(Looks, Total - Looks) ~ (ot1 + ot2) * Frequency + (ot1 | Subject) + (ot1 | Subject:Frequency), curves),
  binary = logistic(Looks ~ ot1 * A + (1 | Subject) + (1 | Item) + (1 | Subject:Item), trials)
)

describe <- function(model) {
  table <- coef(summary(model))
  modes <- as.data.frame(ranef(model))
  modes <- modes[ave(seq_len(nrow(modes)), modes$grpvar, modes$term, FUN = seq_along) <= 2, ]
  components <- subset(as.data.frame(VarCorr(model)), is.na(var2) & grp != "Residual")
  fixed <- data.frame(term = rownames(table), estimate = table[, 1], se = table[, 2], row.names = NULL)
  if ("df" %in% colnames(table)) fixed$df <- table[, "df"]
  list(
    deviance = -2 * as.numeric(logLik(model)), n_params = attr(logLik(model), "df"), sigma = sigma(model),
    fixed = fixed[!grepl("SubjectS(0[3-9]|[12])", fixed$term), ],
    sd = data.frame(group = rep(names(getME(model, "cnms")), lengths(getME(model, "cnms"))), term = components$var1, sd = components$sdcor),
    modes = data.frame(group = modes$grpvar, level = modes$grp, term = modes$term, estimate = modes$condval, se = modes$condsd)
  )
}
answers <- c(lapply(models, describe), list(versions = paste("lme4", packageVersion("lme4"), "lmerTest", packageVersion("lmerTest"))))
writeLines(gsub("],", "],\n", jsonlite::toJSON(answers, digits = I(10), auto_unbox = TRUE, rownames = FALSE)), "lme4.json")
