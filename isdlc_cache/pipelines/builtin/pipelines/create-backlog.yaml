version: 1
description: Break the product requirements down into an ordered backlog.
args:
  prd_file: knowledge-base/PRD.md
  notes: ""
stages:
  - stage: context
    prompt: context.load-prd
    requires: [$ARG_prd_file]
    inputs:
      prd_file: $ARG_prd_file
    cache:
      enabled: true
      file_dependencies:
        - knowledge-base/PRD.md

  - stage: breakdown
    prompt: plan.break-down
    inputs:
      prd_document: $STAGE_context.prd_document
      requirements_list: $STAGE_context.requirements_list
      notes: $ARG_notes
    cache:
      enabled: true

  - stage: review
    prompt: review.review-backlog
    inputs:
      requirements_list: $STAGE_context.requirements_list
      tasks: $STAGE_breakdown.output
    cache:
      enabled: true

  - stage: backlog
    prompt: documentation.write-backlog
    inputs:
      tasks: $STAGE_breakdown.output
      review: $STAGE_review.output
    write: knowledge-base/BACKLOG.md
    cache:
      enabled: true
