# The default without triage, for teams that label only issues that are ready.
extends: default
name: quick
entry_state: implement

roles: { triager: null }
decisions: { triage: null }
states: { triage: null, rejected: null }
