"""One ledger of a plan's hours and money, and every sum as a query of it."""
