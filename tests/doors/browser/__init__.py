"""The board in Chromium. This is a package so that its tests share one browser, and no other test meets it."""
