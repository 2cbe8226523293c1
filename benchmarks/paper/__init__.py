"""The experiments of Romano, Sesia and Candès (2020), on the conformal code that is served."""
