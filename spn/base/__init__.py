"""Layer 0: arrays, errors, text and progress. Nothing here knows of networks."""
