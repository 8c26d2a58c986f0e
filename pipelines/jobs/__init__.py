"""The jobs that people launch from the UI."""

from pipelines.jobs import cases, evals, files, upkeep

JOBS = [
    files.upload_file,
    files.export_dataset,
    cases.add_case,
    cases.edit_case,
    cases.remove_cases,
    cases.clear_evidence,
    cases.erase_cases,
    cases.add_trace,
    evals.import_results,
    evals.gate,
    evals.mark_baseline,
    evals.copy_cases,
    upkeep.upkeep,
    upkeep.verify,
]
