"""The documented routes, by their tag. Each is an operation, and the names of the fields that it takes."""

from caseline import operations
from caseline.core.model.case import Case
from caseline.evals.reports import RunTotals
from caseline.interfaces.forms import Form
from caseline.interfaces.service import shaping
from caseline.interfaces.service.route import Route
from caseline.operations import audits, case_records, cases, datasets, history, keys, labels, queue, runs

_DATASET, _QUEUE = "/datasets/{key}", "/datasets/{key}/queue"
_RUN = "/runs/{id:path}"
"""A run's `id` may be its name, which may hold slashes."""
_FILTERS = "failure_class text slice where"
_PERMISSIONS = "allow_removal allow_revert rekey confirm_holdout"
_CHANGED = {"id": shaping.first_id}

_DATASETS = [
    Route("GET /datasets", "list_datasets", Form(datasets.entries, "tag"), items=datasets.Entry, without=["token"]),
    Route("POST /datasets", "create_dataset", Form(datasets.create, "key"), named="key"),
    Route(f"GET {_DATASET}", "show_dataset", Form(datasets.describe, "key")),
    Route(f"GET {_DATASET}/versions", "list_versions", Form(history.versions, "key case_id"), items=history.Version),
    Route(
        f"GET {_DATASET}/diff",
        "diff_versions",
        Form(shaping.diff_versions, "key before after"),
        items=history.Difference,
    ),
    Route(
        f"GET {_DATASET}/export",
        "export_cases",
        Form(shaping.export_cases, "key format split version cases slice where", split="dev"),
        media_types=["application/octet-stream"],
    ),
    Route("POST /files", "upload_file", Form(shaping.upload_file, "name"), named="file"),
    Route(
        f"POST {_DATASET}/imports",
        "import_file",
        Form(shaping.import_file, f"key file roles source settings replies=given accept {_PERMISSIONS}"),
    ),
    Route(f"POST {_DATASET}/builds", "build_dataset", Form(shaping.build, f"key {_PERMISSIONS} confirm_moves")),
    Route(f"POST {_DATASET}/pushes", "push_dataset", Form(operations.pushes.push, "key")),
    Route(f"GET {_DATASET}/coverage", "measure_coverage", Form(operations.coverage.measure, "key since")),
    Route(f"GET {_DATASET}/checks", "check_dataset", Form(operations.checks.check, "key version"), without=["card"]),
]
_CASES = [
    Route(
        f"GET {_DATASET}/cases",
        "list_cases",
        Form(shaping.list_cases, f"key version split pending {_FILTERS} offset limit"),
        items=Case,
    ),
    Route(f"GET {_DATASET}/cases/{{id:path}}", "show_case", Form(cases.show, "key id=case_id version"), rows=Case),
    Route(
        f"POST {_DATASET}/cases",
        "add_case",
        Form(cases.add, "key input expected metadata failure_class grading id note"),
        plus=_CHANGED,
    ),
    Route(
        f"PATCH {_DATASET}/cases/{{id:path}}",
        "edit_case",
        Form(shaping.edit_case, "key id input expected metadata failure_class grading use_evidence if_version note"),
        plus=_CHANGED,
    ),
    Route(
        f"DELETE {_DATASET}/cases/{{id:path}}", "remove_case", Form(shaping.remove_case, "key id note"), plus=_CHANGED
    ),
    Route(
        f"POST {_DATASET}/traces",
        "add_trace",
        Form(cases.add_trace, "key trace_id span_id failure_class source note"),
        plus=_CHANGED | {"message": shaping.sentence},
    ),
]
_QUEUES = [
    Route("GET /queues", "list_queues", Form(queue.waiting), items=queue.Waiting),
    Route(f"GET {_QUEUE}", "show_queue", Form(queue.progress, "key")),
    Route(
        f"POST {_QUEUE}", "queue_cases", Form(queue.add, f"key ids pending {_FILTERS} suspects all=every again holdout")
    ),
    Route(f"POST {_QUEUE}/remove", "unqueue_cases", Form(shaping.unqueue_cases, "key ids all"), named="removed"),
    Route(f"POST {_QUEUE}/next", "take_next_case", Form(shaping.take_next_case, "key skipped")),
    Route(
        f"POST {_QUEUE}/votes",
        "vote_on_case",
        Form(queue.vote, "key id answer evidence failure_class comment version new_label calls passages audit"),
        named="id",
    ),
    Route(f"GET {_QUEUE}/votes", "list_votes", Form(queue.votes, "key id=case_id"), items=queue.Vote),
    Route(f"POST {_QUEUE}/skip", "skip_case", Form(queue.skip, "key id=case_id comment audit"), named="id"),
    Route(f"POST {_QUEUE}/undo", "undo_vote", Form(queue.undo, "key id=case_id"), named="id"),
    Route(f"GET {_QUEUE}/disputes", "list_disputes", Form(queue.disputes, "key offset limit"), items=queue.Dispute),
    Route(
        f"POST {_QUEUE}/decisions",
        "decide_case",
        Form(shaping.decide_case, "key id answer failure_class note if_version new_label calls passages audit"),
    ),
    Route(
        f"GET {_DATASET}/suspects",
        "list_suspects",
        Form(shaping.list_suspects, "key holdout offset limit"),
        items=labels.Suspect,
    ),
    Route(f"GET {_DATASET}/failures", "show_failures", Form(operations.failures.summarize, "key")),
    Route(
        f"POST {_DATASET}/failures",
        "assign_failure_class",
        Form(operations.failures.assign, "key failure_class ids"),
        plus=_CHANGED,
    ),
    Route(f"POST {_DATASET}/labels/rename", "rename_labels", Form(labels.rename, "key old new note"), plus=_CHANGED),
]
_RUNS = [
    Route(f"GET {_DATASET}/runs", "list_runs", Form(runs.every, "key"), items=RunTotals),
    Route(
        f"POST {_DATASET}/runs",
        "start_run",
        Form(runs.start, "key split version slice where name metrics judge id=run_id"),
    ),
    Route(f"POST {_DATASET}/results", "import_results", Form(runs.import_results, "key file version name")),
    Route(
        f"GET {_DATASET}/records",
        "list_case_records",
        Form(case_records.every, f"key state version split {_FILTERS} offset limit"),
        items=case_records.CaseRecord,
    ),
    Route(f"GET {_DATASET}/looks", "list_looks", Form(runs.looks, "key"), items=runs.Look),
    Route(f"GET {_DATASET}/baseline", "show_baseline", Form(runs.baseline, "key")),
    Route(f"PUT {_DATASET}/baseline", "mark_baseline", Form(runs.mark_baseline, "key run=run_id")),
    Route(f"DELETE {_DATASET}/baseline", "clear_baseline", Form(runs.clear_baseline, "key"), named="baseline"),
    Route(f"GET {_DATASET}/runs/plan", "plan_run", Form(runs.plan, "key split version slice where")),
    Route(f"GET {_RUN}/cases", "list_run_cases", Form(runs.serve, "id=run_id offset limit"), items=Case),
    Route(f"POST {_RUN}/trials", "record_trials", Form(runs.record, "id=run_id trials errors"), named="recorded"),
    Route(f"GET {_RUN}/trials", "list_trials", Form(runs.trials, "id=run_id"), items=shaping.StoredTrial),
    Route(f"POST {_RUN}/close", "close_run", Form(runs.close, "id=run_id")),
    Route(f"POST {_RUN}/audit", "audit_run", Form(audits.draw, "id=run_id sample seed holdout")),
    Route(f"POST {_RUN}/verdicts", "import_verdicts", Form(audits.import_verdicts, "id=run_id file")),
    Route(f"DELETE {_RUN}/audit", "withdraw_audit", Form(audits.withdraw, "id=run_id"), named="audit"),
    Route(f"GET {_RUN}/diff", "diff_runs", Form(runs.diff, "id=after before")),
    Route(
        f"GET {_RUN}/gate",
        "gate_run",
        Form(shaping.gate_run, "id baseline tolerance min_coverage metric by dataset markdown"),
        media_types=["text/markdown"],
    ),
    Route(
        f"POST {_RUN}/copy",
        "copy_cases",
        Form(runs.copy, f"id=run_id to cases=which {_FILTERS} limit", cases="failed"),
        plus={"message": shaping.sentence},
    ),
    Route(f"GET {_RUN}", "show_run", Form(runs.show, "id=run_id by")),  # Last, as it matches the others' paths.
]
_ADMIN = [
    Route(f"POST {_DATASET}/erase", "erase_cases", Form(operations.erasing.erase, "key ids text where note dry_run")),
    Route(f"PUT {_DATASET}/holdout", "set_holdout_share", Form(shaping.set_holdout_share, "key share confirm")),
    Route(f"DELETE {_DATASET}", "delete_dataset", Form(datasets.delete, "key force dry_run"), without=["entry"]),
    Route("GET /verify", "verify", Form(operations.verifying.verify, "dataset=key"), plus={"ok": shaping.is_ok}),
    Route(
        "GET /keys",
        "list_keys",
        Form(keys.every),
        items=keys.Key,
        without=["maker", "was_shown"],
        plus={"role": shaping.role_of},
    ),
    Route("POST /keys", "create_key", Form(keys.create, "name role"), named="token"),
    Route("DELETE /keys/{name}", "revoke_key", Form(keys.revoke, "name")),
]
ROUTES = {"datasets": _DATASETS, "cases": _CASES, "queue": _QUEUES, "runs": _RUNS, "admin": _ADMIN}
