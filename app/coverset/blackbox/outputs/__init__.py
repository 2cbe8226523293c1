"""Reading a model's outputs in the forms that other tools give them."""
