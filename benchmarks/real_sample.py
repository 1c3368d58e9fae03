"""The real sample's splits, for the benchmarks that train on it."""

TRAIN, VAL = "00,01,02,03,04,05,09,10", "08"
REPORTING = {"dataset": "semantickitti", "train_split": TRAIN, "val_split": VAL}
# Defaults are chosen here, and never on sequence 08.
TUNING = {
    "dataset": "semantickitti",
    "train_split": "00,01,02,04,09,10",
    "val_split": "03,05",
    "scenes_per_task": 35,
}
