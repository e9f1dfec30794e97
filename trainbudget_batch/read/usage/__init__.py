"""What was really used: exports of jobs, whose jobs they are, and the hours that each scenario has spent."""
