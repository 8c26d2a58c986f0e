type: pipelines.component.CaselineProject
attributes:
  project: evals
