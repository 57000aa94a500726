# The default, but a person approves the plan and the pull request, and the
# reviewer comes from another vendor than the implementer.
extends: default
name: team
entry_state: plan

policies:
  retry_caps: { replan: 3 }

roles:
  triager: null
  planner: { planner: true }
  implementer: { launch: [claude] }
  reviewer: { launch: [codex] }

gates:
  approval: { type: github_reviews, min_approved: 1 }

decisions:
  triage: null
  plan:
    impl: { type: llm, rubric: "drover:plan.md" }
    verdicts: [planned, reject, needs_human]

states:
  triage: null

  plan:
    entry: { spawn: planner }
    transitions:
      - &planned
        when: { event: agent.done }
        evaluate: { decision: plan }
        branch: { planned: await_plan, reject: rejected, needs_human: escalated }
      - { when: { timeout: 30m }, to: escalated }

  replan:
    entry: { resume: planner }
    transitions:
      - *planned
      - { when: { event: retry_exhausted }, to: escalated }
      - { when: { timeout: 30m }, to: escalated }

  await_plan:
    wait_for: human.accepted
    transitions:
      - { when: { event: human.accepted }, to: implement }
      - { when: { event: human.rejected }, to: replan }

  await_merge:
    transitions:
      - { when: { event: pr.pushed }, to: pushed }
      - { when: { event: review.changes_requested }, to: address_feedback }
      - { when: { event: pr.conflicted }, to: resolve_conflict }
      - { when: { event: checks.failed }, to: fix_ci }
      - when: { event: status.changed }
        evaluate: { gate: [ci, approval, mergeable] }
        branch: { pass: merge, fail: await_merge }
      - { when: { timeout: 6h }, to: escalated }
