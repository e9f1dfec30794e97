"""A batch's figures as plain values, ready for any output."""
