"""The estimator `auto`: learners chosen, blended and calibrated on one fold's rows."""
