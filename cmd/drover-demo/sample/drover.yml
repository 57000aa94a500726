extends: default
policies:
  dry_run: false
verify:
  - sh test.sh
roles:
  triager: { planner: true }
