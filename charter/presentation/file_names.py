"""The names of the files that the API writes into a folder."""

from charter.signing.checkpoints import file_name as checkpoint_file_name

__all__ = ["checkpoint_file_name"]
