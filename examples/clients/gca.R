# A growth curve analysis of a data frame.   Usage: Rscript gca.R ../data/target_looks.csv
library(curl)
library(jsonlite)

url <- Sys.getenv("TIMECOURSE_URL", "http://127.0.0.1:8000")

# GET a path, or POST a list to it.
ask <- function(path, body = NULL) {
  handle <- handle_setheaders(new_handle(),
    Prefer = "wait=30", Authorization = paste("Bearer", Sys.getenv("TIMECOURSE_KEY")),
    "Content-Type" = "application/json"
  )
  if (!is.null(body)) {
    # Without digits = NA, jsonlite rounds the data to four decimals.
    json <- toJSON(body, dataframe = "columns", auto_unbox = TRUE, na = "null", digits = NA)
    handle_setopt(handle, copypostfields = json)
  }
  reply <- curl_fetch_memory(paste0(url, path), handle)
  if (reply$status_code >= 400) stop(decode(reply$content)$detail)
  reply$content
}
decode <- function(bytes) fromJSON(`Encoding<-`(rawToChar(bytes), "UTF-8"))

looks <- read.csv(commandArgs(trailingOnly = TRUE)[1])
job <- decode(ask("/v1/analyses/gca", list(
  dataset = looks, outcome = "Proportion", time = "Time", participant = "Subject",
  conditions = list("Frequency", "Cohort") # list(), unlike c(), stays a list when it has one entry
)))
while (job$status %in% c("queued", "running")) job <- decode(ask(job$links$self))
if (job$status != "succeeded") stop(job$status, ": ", job$error$detail)

writeBin(ask(job$links$report), "report.html")
print(job$result$effects[c("effect", "p")]) # every table arrives as a data frame
