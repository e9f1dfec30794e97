from trainbudget_batch.cli import start

raise SystemExit(start())
