- id: trainbudget-check
  name: trainbudget check
  description: Validates scenario files, and applies any limits given in args.
  entry: trainbudget check
  language: python
  files: (^|/)(plans|scenarios)/.*\.(ya?ml|xlsx|csv|tsv)$
  exclude: (^|/)policy\.ya?ml$
  require_serial: true
