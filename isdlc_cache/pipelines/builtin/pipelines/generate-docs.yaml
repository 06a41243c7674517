version: 1
description: Write the infrastructure, backend and frontend documents from the knowledge base.
args:
  notes: ""
stages:
  - stage: context
    prompt: context.load-documentation-context
    requires: [knowledge-base/PRD.md]
    cache:
      enabled: true
      file_dependencies:
        - knowledge-base/PRD.md
        - knowledge-base/FUNCTIONAL.md
        - knowledge-base/BACKLOG.md

  - stage: infrastructure
    prompt: documentation.write-infrastructure
    inputs: &context
      documents_digest: $STAGE_context.documents_digest
      project_metadata: $STAGE_context.project_metadata
      notes: $ARG_notes
    write: knowledge-base/INFRASTRUCTURE.md
    cache:
      enabled: true

  - stage: backend
    prompt: documentation.write-backend
    inputs: *context
    write: knowledge-base/BACKEND.md
    cache:
      enabled: true

  - stage: frontend
    prompt: documentation.write-frontend
    inputs: *context
    write: knowledge-base/FRONTEND.md
    cache:
      enabled: true
