"""What a pull request asks for: its reviewers' comments, and its failed CI."""

from collections.abc import Callable, Collection
from functools import cache

from charter.events.packets import Comment
from charter.forges.base import Forge, ForgeRefused

MAX_TEXT_CHARS = 20_000


def new_feedback(
    forge: Forge, number: int, commit: str, answered: Collection[str], warn: Callable[[str], None]
) -> list[Comment]:
    """`commit` is the tip of its branch. What someone without write access says is dropped here, unread."""

    @cache
    def may_write(user: str) -> bool:
        try:
            return forge.may_write(user)
        except ForgeRefused as error:
            warn(f"The comments of {user} do not count. {error.message} {error.hint}")
            return False

    remarks = [each for each in forge.remarks(number) if each.key not in answered and may_write(each.author)]
    found = [
        Comment(text=each.text[:MAX_TEXT_CHARS], file=each.path, line=each.line, author=each.author, source=each.key)
        for each in remarks
    ]
    for job in forge.failed_jobs(commit):
        if (key := f"ci:{commit}:{job.name}") not in answered:
            text = "\n".join(filter(None, (f"{job.name} failed.", job.url, job.text)))
            found.append(Comment(text=text[:MAX_TEXT_CHARS], author="CI", source=key))
    return found
