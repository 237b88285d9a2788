-- The fields of a line that the views use, with their types. A field name has one JSON type across all events, so one
-- wide row fits them all. The Parquet cache holds these fields, and the line itself as `data`.
CREATE MACRO raw.fields(line) AS json_transform(line, '{
    "seq": "BIGINT", "ts": "TIMESTAMPTZ", "type": "VARCHAR", "actor": "VARCHAR", "txn_end": "BIGINT",
    "person": {"email": "VARCHAR"}, "packet": "VARCHAR", "request": "VARCHAR", "run": "VARCHAR", "reason": "VARCHAR",

    "phase": "VARCHAR", "cause": "VARCHAR", "fix_iteration": "BIGINT", "invoked_by": "VARCHAR", "key": "VARCHAR",
    "created_at": "TIMESTAMPTZ", "source": {"tool": "VARCHAR", "id": "VARCHAR", "scope": "VARCHAR"},
    "subject": "VARCHAR", "commands": ["VARCHAR"], "holds": "BOOLEAN", "work_blob": "VARCHAR",
    "owner": {"name": "VARCHAR", "run": "VARCHAR", "host": "VARCHAR", "expires_at": "TIMESTAMPTZ"},
    "work": {
        "instruction": "VARCHAR", "agent": "VARCHAR", "priority": "VARCHAR", "complexity": "VARCHAR",
        "timeout_minutes": "DOUBLE", "success_criteria": ["VARCHAR"], "test_command": "VARCHAR", "specs": ["VARCHAR"],
        "after": ["VARCHAR"], "parent": "VARCHAR", "protected": ["VARCHAR"],
        "context": {"files": ["VARCHAR"], "directories": ["VARCHAR"], "references": ["VARCHAR"], "notes": "VARCHAR"},
        "expected_output": {"type": "VARCHAR", "description": "VARCHAR"},
        "verification_spec": [{
            "type": "VARCHAR", "command": "VARCHAR", "required": "BOOLEAN", "cwd": "VARCHAR", "paths": ["VARCHAR"],
            "retries": "BIGINT", "criterion": "VARCHAR", "timeout_minutes": "DOUBLE"
        }]
    },
    "verdict": {
        "summary": "VARCHAR", "text_blob": "VARCHAR", "verified": "BOOLEAN", "unverified_reason": "VARCHAR",
        "manual": "BOOLEAN", "tree": "VARCHAR", "output_files": ["VARCHAR"],
        "criteria_met": "MAP(VARCHAR, BOOLEAN)", "confirmed_by": "MAP(VARCHAR, VARCHAR)"
    },

    "attempt": "BIGINT", "agent": "VARCHAR", "runner": "VARCHAR", "model": "VARCHAR", "session": "VARCHAR",
    "status": "VARCHAR", "exit_code": "BIGINT", "duration_ms": "BIGINT", "files_changed": "BIGINT",
    "tree": "VARCHAR", "branch": "VARCHAR", "commit": "VARCHAR", "revert": "BOOLEAN", "purpose": "VARCHAR",
    "prompt_blob": "VARCHAR", "stdout_blob": "VARCHAR", "stderr_blob": "VARCHAR", "output_blob": "VARCHAR",
    "diff_blob": "VARCHAR",
    "pins": [{"spec": "VARCHAR", "section": "VARCHAR", "path": "VARCHAR", "version": "VARCHAR", "text_blob": "VARCHAR"}],
    "claim": {
        "status": "VARCHAR", "via": "VARCHAR", "summary": "VARCHAR", "text_blob": "VARCHAR",
        "output_files": ["VARCHAR"], "criteria_met": "MAP(VARCHAR, BOOLEAN)"
    },
    "usage": {
        "input_tokens": "BIGINT", "cache_read_tokens": "BIGINT", "cache_write_tokens": "BIGINT",
        "output_tokens": "BIGINT", "cost_usd": "DOUBLE", "cost_basis": "VARCHAR"
    },
    "check": {
        "type": "VARCHAR", "command": "VARCHAR", "origin": "VARCHAR", "required": "BOOLEAN", "passed": "BOOLEAN",
        "exit_code": "BIGINT", "duration_ms": "BIGINT", "output_blob": "VARCHAR", "cwd": "VARCHAR",
        "criterion": "VARCHAR", "retry": "BIGINT", "flaky": "BOOLEAN"
    },

    "spec": "VARCHAR", "old_spec": "VARCHAR", "path": "VARCHAR", "title": "VARCHAR", "version": "VARCHAR",
    "kind": "VARCHAR", "body_blob": "VARCHAR"
}');
