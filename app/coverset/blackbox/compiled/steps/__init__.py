"""How each scikit-learn step is written as instructions."""
