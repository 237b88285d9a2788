"""Git, through its plumbing. Nothing here touches the user's index, stash or uncommitted edits."""
