"""Write the generated files, and add what is new to the snapshot of the public surface."""

from pathlib import Path

from tools.reference import generated_files
from tools.surface import SNAPSHOT, surface

ROOT = Path(__file__).parents[1]

for name, text in generated_files().items():
    (ROOT / name).write_text(text)
snapshot = ROOT / SNAPSHOT
released = set(snapshot.read_text().splitlines()) if snapshot.exists() else set()
snapshot.write_text("".join(f"{line}\n" for line in sorted(released | surface())))
