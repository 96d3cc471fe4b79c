repeats: 1
concurrency: 8
seed: 0
budget_usd: null
until: null
engine:
  target: planmeter.experiment.engines.LocalEngine
  settings: {}
tasks:
  blog-pagination-fix:
    source: blog-pagination-fix
    version: 5704c7ae4f78
  blog-drafts-feature:
    source: blog-drafts-feature
    version: 472e96ca8b93
  blog-auth-package:
    source: blog-auth-package
    version: fb0fab9d5c18
arms:
- name: direct
  variant: ''
  mode:
    description: Edits from the first turn.
    instruction: ''
    planning: none
    enforced: true
    review_plan: false
    annotate: false
    fresh: false
    staged: false
    team: false
    review_diff: false
    max_rejections: 3
    after_rejections: go_on
  limits:
    turns: 400
    tokens: 100000000
    cost_usd: 50.0
    seconds: 7200.0
    command_seconds: 300.0
    repair_rounds: 2
    context_tokens: null
  agent:
    target: planmeter.agents.builtin.BuiltinAgent
    settings: {}
  model:
    target: planmeter.models.replay.Replay
    settings:
      name: replay
      self_hosted: false
  executor: null
  user: scripted
  sandbox:
    target: planmeter.sandbox.auto.Auto
    settings:
      memory_mb: 4096
      disk_mb: 1024
      processes: 1024
      image: python:3.12-bookworm
      options: []
  rules: false
  hints: false
  trials: true
- name: plan
  variant: ''
  mode:
    description: Read-only until ExitPlanMode. The plan is approved as it stands.
    instruction: ''
    planning: required
    enforced: true
    review_plan: false
    annotate: false
    fresh: false
    staged: false
    team: false
    review_diff: false
    max_rejections: 3
    after_rejections: go_on
  limits:
    turns: 400
    tokens: 100000000
    cost_usd: 50.0
    seconds: 7200.0
    command_seconds: 300.0
    repair_rounds: 2
    context_tokens: null
  agent:
    target: planmeter.agents.builtin.BuiltinAgent
    settings: {}
  model:
    target: planmeter.models.replay.Replay
    settings:
      name: replay
      self_hosted: false
  executor: null
  user: scripted
  sandbox:
    target: planmeter.sandbox.auto.Auto
    settings:
      memory_mb: 4096
      disk_mb: 1024
      processes: 1024
      image: python:3.12-bookworm
      options: []
  rules: false
  hints: false
  trials: true
conditions:
  planmeter's version: 0.1.0
  planmeter's prompts: 432484af4b79
  the price of replay (none): '660878565000'
  the recording of blog-pagination-fix in direct: 63204e3aad6e
  the recording of blog-pagination-fix in plan: bc37990f35f6
  the recording of blog-drafts-feature in direct: 3296770a5704
  the recording of blog-drafts-feature in plan: a3f08a45cf76
  the recording of blog-auth-package in direct: 280a17821e05
  the recording of blog-auth-package in plan: d854d9a84ce3
