# Triage, implement, review, then keep the pull request green until it merges.
version: 1
name: default
entry_state: triage

policies:
  dry_run: true # a person presses the merge button
  circuit_breaker: true
  max_concurrent_tasks: 1000 # the host's max_agents is the limit that matters
  priority_labels: [P0, P1, P2]
  retry_caps:
    revise: 3
    fix_ci: 3
    address_feedback: 5
    resolve_conflict: 3
    pushed: 10

roles:
  triager: {}
  implementer: { prompt: "drover:implement.md" }
  reviewer: {}

gates:
  pr: { type: github_pr }
  ci: { type: github_checks }
  mergeable: { type: github_mergeable }

decisions:
  triage:
    impl: { type: llm, rubric: "drover:triage.md" }
    verdicts: [accept, reject, needs_human]
  review:
    impl: { type: llm, rubric: "drover:review.md" }
    verdicts: [approve, request_changes, escalate]

states:
  triage:
    entry: { spawn: triager }
    transitions:
      - when: { event: agent.done }
        evaluate: { decision: triage }
        branch: { accept: implement, reject: rejected, needs_human: escalated }
      - { when: { timeout: 20m }, to: escalated }

  implement:
    entry: { spawn: implementer }
    transitions:
      - &to_review
        when: { event: agent.done }
        evaluate: { gate: pr }
        branch: { pass: review, fail: escalated }
      - { when: { event: agent.no_change }, to: no_change }
      - { when: { timeout: 2h }, to: escalated }

  review:
    entry: { spawn: reviewer }
    transitions:
      - when: { event: agent.done }
        evaluate: { decision: review }
        branch: { approve: await_merge, request_changes: revise, escalate: escalated }
      - { when: { event: pr.pushed }, to: pushed }
      - { when: { timeout: 45m }, to: escalated }

  await_merge:
    transitions:
      - { when: { event: pr.pushed }, to: pushed }
      - { when: { event: review.changes_requested }, to: address_feedback }
      - { when: { event: pr.conflicted }, to: resolve_conflict }
      - { when: { event: checks.failed }, to: fix_ci }
      - when: { event: status.changed }
        evaluate: { gate: [ci, mergeable] }
        branch: { pass: merge, fail: await_merge }
      - { when: { timeout: 6h }, to: escalated }

  # Each kind of repair is a state, so that each has a cap of its own.
  revise: &repair
    entry: { resume: implementer }
    transitions:
      - *to_review
      - { when: { event: retry_exhausted }, to: escalated }
      - { when: { timeout: 1h }, to: escalated }
  fix_ci: *repair
  address_feedback: *repair
  resolve_conflict: *repair

  # Someone else's commits are kept, and reviewed.
  pushed:
    transitions:
      - { when: { event: scheduled }, to: review }
      - { when: { event: retry_exhausted }, to: escalated }

  merge:
    entry: { action: merge_pr }
    transitions:
      - { when: { event: pr.merged }, to: merged }

  merged: { terminal: success }
  no_change: { terminal: needs_human } # a person closes the issue, or retries
  rejected: { terminal: rejected }
  escalated: { terminal: needs_human, alert: true }
