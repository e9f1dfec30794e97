from trainbudget_batch.cli import main

raise SystemExit(main())
