# Runs one job on designs with looks in a peer, through its documented functions. Prints the peer's version, the median
# seconds, and then the job's numbers.
arguments <- commandArgs(trailingOnly = TRUE)

crohn <- function() {
  design <- gsbDesign(nr.stages = 2, patients = c(10, 20), sigma = 88, criteria.success = c(0, 0.975, 50, 0.5),
                      criteria.futility = c(40, 0.9), prior.control = c(49, 20))
  control <- rep(c(50, 70), each = 3)
  simulation <- gsbSimulation(truth = cbind(control, control + c(0, 40, 60)), type.update = "per arm",
                              grid.type = "manually", method = "simulation", nr.sim = 50000, seed = 1)
  table <- gsb(design, simulation)$OC
  table$value[table$type %in% "cumulative success" & table$stage == "stage 2"]
}

# For each family of boundaries: the last critical value, then the power and each look's share of it at a drift of 3.
boundaries <- function() {
  unlist(lapply(c(0, 0.25, 0.5), function(delta) {
    design <- getDesignGroupSequential(typeOfDesign = "WT", deltaWT = delta, informationRates = c(0.2, 0.45, 0.7, 0.85, 1),
                                       alpha = 0.025, sided = 1, tolerance = 1e-10)
    c(design$criticalValues[5], getPowerAndAverageSampleNumber(design, theta = 0.3, nMax = 100)$rejectPerStage)
  }))
}

peer <- c(crohn = "gsbDesign", boundaries = "rpact")[[arguments[1]]]
suppressMessages(library(peer, character.only = TRUE))
job <- function() suppressWarnings(get(arguments[1])())
seconds <- replicate(as.integer(arguments[2]), system.time(job())[["elapsed"]])
cat(as.character(packageVersion(peer)), median(seconds), format(job(), digits = 12), "\n")
