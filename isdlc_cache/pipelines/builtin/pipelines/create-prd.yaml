version: 1
description: Turn a functional specification into a reviewed product requirements document.
args:
  specs_file: knowledge-base/FUNCTIONAL.md
  notes: ""
stages:
  - stage: context
    prompt: context.load-specifications
    requires: [$ARG_specs_file]
    inputs:
      specs_file: $ARG_specs_file
    cache:
      enabled: true
      file_dependencies:
        - knowledge-base/FUNCTIONAL.md
        - knowledge-base/PRD.md

  - stage: draft
    prompt: documentation.write-prd
    inputs:
      specifications: $STAGE_context.specifications
      project_type: $STAGE_context.project_type
      notes: $ARG_notes
    cache:
      enabled: true

  - stage: review
    prompt: review.review-prd
    inputs:
      specifications: $STAGE_context.specifications
      draft: $STAGE_draft.output
      notes: $ARG_notes
    write: knowledge-base/PRD.md
    cache:
      enabled: true
