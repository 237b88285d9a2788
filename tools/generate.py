"""Write the generated files."""

from pathlib import Path

from tools.reference import generated_files

for name, text in generated_files().items():
    (Path(__file__).parents[1] / name).write_text(text)
