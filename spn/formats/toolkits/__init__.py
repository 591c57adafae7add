"""The files of SPFlow 0.x and DeeProb-kit, whose leaves are of many kinds and carry data values."""
