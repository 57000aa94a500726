# The GitHub App's manifest. Set-up registers the App from it, and `drover doctor`
# compares the App and its installations with it. Editing it changes no existing App.
name: Drover
description: Drives labelled issues to merged pull requests with coding agents.
public: false

# Never `workflows`: an agent that could change CI could read the repository's secrets.
default_permissions:
  actions: write        # read failed jobs' logs, and run them again
  administration: read  # read classic branch protection
  checks: write         # report on pull requests, with buttons
  contents: write       # push, merge and delete the task's branch
  issues: write         # comment, label and create sub-issues
  merge_queues: read    # hear of merge groups
  metadata: read        # check who has write access
  pull_requests: write  # open pull requests and answer reviews
  statuses: read        # read CI that reports commit statuses

# The installation events always come, and GitHub refuses a manifest that lists them.
default_events:
  - check_run
  - check_suite
  - issue_comment
  - issue_dependencies
  - issues
  - merge_group
  - pull_request
  - pull_request_review
  - pull_request_review_comment
  - push
  - repository
  - status
  - sub_issues
  - workflow_run
