"""From cells to valid scenarios and problems. A bad row is a problem; a bad file is an InputError."""
