"""Every command: its function in `charter.cli`, what it does, and an example. Only the one that runs is imported."""

CommandEntry = tuple[str, str, str]

# fmt: off
GROUPS: dict[str, dict[str, CommandEntry]] = {
    "Every day": {
        "check": ("check:check", "Judge any change, with no set-up", "check"),
        "init": ("init:init", "Create the ledger and charter.toml", "init"),
        "add": ("authoring:add", "Queue a packet", 'add "Add JWT auth" --test "pytest -q"'),
        "queue": ("listing:queue", "List queued packets", "queue next"),
        "agent": ("running:agent", "Have agents do the work", "agent --exec --runner claude --jobs 4"),
        "work": ("listing:work", "List what is active or needs you", "work --since 12h"),
        "show": ("details:show", "Show a packet or request", "show wp-a1b2 --diff"),
        "approve": ("steering:approve", "Let held work go on, or sign it off", "approve wp-a1b2"),
        "retry": ("steering:retry", "Queue a stopped packet again", 'retry wp-a1b2 --note "Use RS256" --keep'),
        "revise": ("authoring:revise", "Ask for changes to DONE work", 'revise wp-a1b2 --comment "auth.py:42:Why?"'),
        "cancel": ("steering:cancel", "Stop a packet, or reject its work", "cancel wp-a1b2 --reason obsolete"),
        "land": ("steering:land", "Bring accepted work to your branch", "land"),
    },
    "More on packets and agents": {
        "edit": ("authoring:edit", "Change a packet", "edit wp-a1b2 --priority P0"),
        "import": ("authoring:import_", "Bring in another tool's tasks", "import .beads/issues.jsonl"),
        "invoke": ("running:invoke", "Add a packet and run it", 'invoke dev "Fix the login test"'),
        "claim": ("reporting:claim", "Take a packet to work on yourself", "claim next"),
        "report": ("reporting:report", "Hand in your work on a packet", 'report --status done --message "Added it"'),
        "requests": ("details:requests", "List requests, or show one", "requests rq-c3d4 --follow"),
        "board": ("serving:board", "Open the web board", "board --port 8377"),
        "guide": ("serving:guide", "Print how an agent should use Charter", "guide"),
        "mcp": ("serving:mcp", "Serve Charter to agents over MCP", "mcp"),
        "demo": ("demo:demo", "Watch a whole run in a scratch folder", "demo"),
    },
    "Spec and audit": {
        "spec": ("", "Track the spec and what builds it", "spec status"),
        "events": ("replay:events", "Read the log", "events --packet wp-a1b2"),
        "replay": ("replay:replay", "Tell what happened, from the log", "replay wp-a1b2"),
        "audit": ("audit:audit", "Account for each commit of a release", "audit v1.0..v1.1"),
        "verify": ("evidence:verify", "Check that the ledger is intact", "verify"),
        "sql": ("sql:sql", "Query the history with DuckDB", 'sql "select count(*) from events"'),
        "stats": ("stats:stats", "Print ready-made reports", "stats"),
        "checkpoint": ("evidence:checkpoint", "Sign the log as it is now", "checkpoint --sign-with ~/.ssh/id_ed25519"),
        "receipt": ("evidence:receipt", "Write one packet's evidence", "receipt wp-a1b2 --output a1b2.receipt"),
        "blame": ("evidence:blame", "Say why a line exists", "blame src/auth.py:42"),
        "recheck": ("evidence:recheck", "Run the recorded checks again", "recheck wp-a1b2"),
    },
    "Upkeep": {
        "doctor": ("upkeep:doctor", "Find and mend set-up problems", "doctor"),
        "gc": ("upkeep:gc", "Clear up after finished work", "gc"),
        "export": ("upkeep:export", "Write a board, Parquet or a backup", "export backup --format ledger"),
        "redact": ("evidence:redact", "Delete a stored text for good", 'redact 9f86d081 --reason "leaked key"'),
        "remote": ("", "Share the ledger through PostgreSQL", "remote set postgresql://db/charter"),
    },
}

SUBCOMMANDS: dict[str, dict[str, CommandEntry]] = {
    "spec": {
        "status": ("spec:status", "Show unsynced changes", "spec status --diff"),
        "sync": ("spec:sync", "Record the changes", "spec sync"),
        "plan": ("spec:plan", "Queue work for the changes", "spec plan --dry-run"),
        "trace": ("spec:trace", "Show which requirements hold", "spec trace --run --check"),
        "restore": ("spec:restore", "Rewrite the files from the ledger", "spec restore --at 2d"),
    },
    "remote": {
        "set": ("upkeep:set_", "Upload to, or join, a team ledger", "remote set postgresql://db/charter"),
        "unset": ("upkeep:unset", "Go back to local files", "remote unset"),
    },
}
# fmt: on

COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
