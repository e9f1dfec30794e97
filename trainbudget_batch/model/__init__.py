"""Every input, result and rule, each declared once. `registry` lists them."""
